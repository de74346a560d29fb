//! The entry points.
#![allow(missing_docs, clippy::missing_safety_doc, clippy::new_without_default)]

use wycl_shaders::{Aspect, DType, ScanSpec, Target, Vendor, View};

use crate::Error;

pub fn target() -> Target {
    Target {
        vendor: Vendor::Software,
        aspects: Aspect::ALL.iter().copied().collect(),
        min_subgroup_size: 32,
        max_subgroup_size: 32,
        max_invocations: 1024,
        max_workgroup_size: [1024; 3],
        max_workgroups: 1 << 30,
        max_workgroup_bytes: 64 << 10,
        max_bindings: 64,
        max_binding_bytes: 2 << 30,
        binding_alignment: 16,
        drops_stray_accesses: true,
        ..Target::baseline()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Bytes {
    pub start: *mut u8,
    pub len: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub check: bool,
    pub trusted: bool,
}

#[derive(Debug)]
pub struct Kernel(());

fn unwritten<T>() -> Result<T, Error> {
    Err(Error::Internal("unwritten".into()))
}

impl Kernel {
    pub fn compile(_: &naga::Module, _: &str, _: &str, _: Options) -> Result<Kernel, Error> {
        unwritten()
    }
}

#[derive(Debug)]
pub struct Engine(());

impl Engine {
    pub fn new() -> Engine {
        Engine(())
    }
    pub fn threads(&self) -> usize {
        1
    }
    pub unsafe fn dispatch(
        &self,
        _: &Kernel,
        _: &[Bytes],
        _: &[u32],
        _: [u32; 3],
    ) -> Result<(), Error> {
        unwritten()
    }
    pub unsafe fn fill(&self, _: &[Bytes], _: &View, _: [u8; 16]) -> Result<(), Error> {
        unwritten()
    }
    pub unsafe fn copy(&self, _: &[Bytes], _: &View, _: &View) -> Result<(), Error> {
        unwritten()
    }
    pub unsafe fn scan(&self, _: &[Bytes], _: &View, _: &View, _: ScanSpec) -> Result<(), Error> {
        unwritten()
    }
    pub unsafe fn matmul(
        &self,
        _: &[Bytes],
        _: &View,
        _: &View,
        _: &View,
        _: DType,
    ) -> Result<(), Error> {
        unwritten()
    }
}
