//! Buffers, engines and launches for the tests.

use bytemuck::Pod;
use wycl_cpu::{Bytes, Engine, Error, Kernel, Options};

pub const CHECK: Options = Options {
    check: true,
    trusted: false,
};

/// One engine for each set of vector instructions, with different numbers of threads.
pub fn engines() -> [Engine; 3] {
    [(1, 128), (2, 256), (5, 512)].map(|(threads, bits)| Engine::with_limits(threads, bits))
}

/// A seeded xorshift generator.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.bits() >> 16) as usize % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    words: Vec<u128>,
    len: usize,
}

impl Buffer {
    pub fn of<T: Pod>(values: &[T]) -> Self {
        let mut buffer = Self::zeros(size_of_val(values));
        buffer.slice().copy_from_slice(values);
        buffer
    }

    pub fn zeros(len: usize) -> Self {
        Self {
            words: vec![0; len.div_ceil(16)],
            len,
        }
    }

    pub fn slice<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(
            &mut bytemuck::cast_slice_mut::<_, u8>(&mut self.words)[..self.len],
        )
    }

    pub fn bytes(&mut self) -> Bytes {
        Bytes {
            start: self.words.as_mut_ptr().cast(),
            len: self.len,
        }
    }
}

pub fn compile(source: &str, options: Options) -> Result<Kernel, Error> {
    let module = naga::front::wgsl::parse_str(source);
    let module = module.unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    Kernel::compile(&module, "test", source, options)
}

pub fn dispatch(
    engine: &Engine,
    kernel: &Kernel,
    buffers: &mut [Buffer],
    groups: [u32; 3],
) -> Result<(), Error> {
    let bindings: Vec<_> = buffers.iter_mut().map(Buffer::bytes).collect();
    // SAFETY: the buffers are borrowed for the whole call.
    unsafe { engine.dispatch(kernel, &bindings, &[], groups) }
}

/// Runs a kernel on every engine, which must agree, and returns the buffers.
pub fn run_unchecked(source: &str, buffers: &[Buffer], groups: [u32; 3]) -> Vec<Buffer> {
    let kernel = compile(source, Options::default()).unwrap_or_else(|error| panic!("{error}"));
    let [first, rest @ ..] = engines().map(|engine| {
        let mut buffers = buffers.to_vec();
        dispatch(&engine, &kernel, &mut buffers, groups).unwrap();
        buffers
    });
    assert!(
        rest.iter().all(|other| *other == first),
        "engines disagree on\n{source}"
    );
    first
}

/// Like [`run_unchecked`] for a correct kernel, which checking mode must also pass.
pub fn run(source: &str, buffers: &[Buffer], groups: [u32; 3]) -> Vec<Buffer> {
    let (expected, mut checked) = (run_unchecked(source, buffers, groups), buffers.to_vec());
    let kernel = compile(source, CHECK).unwrap();
    dispatch(&Engine::new(), &kernel, &mut checked, groups)
        .unwrap_or_else(|error| panic!("{error}"));
    assert!(
        checked == expected,
        "checking mode changes the result of\n{source}"
    );
    expected
}

/// A kernel whose `body` sees its global index `i` and local index `l`, and writes `out`.
pub fn kernel(declarations: &str, size: u32, body: &str) -> String {
    format!(
        "{declarations}
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@compute @workgroup_size({size})
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) l: u32) {{
let i = id.x;
{body}
}}"
    )
}

/// Asserts that `body` leaves `oracle(i)` in `out[i]`, over three workgroups of each of `sizes`.
pub fn expect_with(sizes: &[u32], declarations: &str, body: &str, oracle: impl Fn(u32) -> u32) {
    for &size in sizes {
        let source = kernel(declarations, size, body);
        let mut out = run(&source, &[Buffer::zeros(12 * size as usize)], [3, 1, 1]).remove(0);
        let expected: Vec<_> = (0..3 * size).map(&oracle).collect();
        assert_eq!(out.slice::<u32>(), expected, "{source}");
    }
}

pub fn expect(declarations: &str, body: &str, oracle: impl Fn(u32) -> u32) {
    expect_with(&[1, 7, 64, 100, 1024], declarations, body, oracle);
}
