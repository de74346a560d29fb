//! Short ways to describe a launch and to look at its plan.

use std::sync::Arc;

use wycl_shaders::{
    Aspect, DType, Dispatch, Extent, Memory, Plan, Planner, Program, Shader, Target, View,
};
use wycl_wgsl::{
    Argument, Combiner, Constant, ElementType, Error, Grid, Launch, Module, Reduction, Specialized,
};

pub const SAXPY: &str = "
    @group(0) @binding(0) var<uniform> a: f32;
    @group(0) @binding(1) var<storage> x: array<f32>;
    @group(0) @binding(2) var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(64)
    fn saxpy(@builtin(global_invocation_id) id: vec3u) { y[id.x] += a * x[id.x]; }";

/// Asserts that a result is an error of one variant whose message has each of some pieces.
macro_rules! assert_error {
    ($result:expr, $variant:ident $(, $piece:expr)*) => {
        match $result {
            Err(wycl_wgsl::Error::$variant(message)) => {
                $(assert!(message.contains($piece), "`{}` is not in: {message}", $piece);)*
            }
            other => panic!("expected {}, got {:?}", stringify!($variant), other.map(drop)),
        }
    };
}
pub(crate) use assert_error;

pub fn scalar(dtype: DType) -> ElementType {
    numbers(dtype, 1)
}

pub fn numbers(dtype: DType, count: u64) -> ElementType {
    ElementType {
        size: count * dtype.size() as u64,
        scalar: Some(dtype),
        name: dtype.name(),
    }
}

pub fn opaque(size: u64) -> ElementType {
    ElementType {
        size,
        scalar: None,
        name: "Opaque",
    }
}

/// `len` elements from element `start` of an operand.
pub fn view(operand: u32, element: ElementType, start: u64, len: u64) -> View {
    let width = 1 << (element.size | 16).trailing_zeros();
    let shape = [len, element.size / u64::from(width)];
    View::contiguous(
        Memory::Operand(operand),
        start * element.size,
        width,
        &shape,
    )
}

pub fn buffer(operand: u32, element: ElementType, start: u64, len: u64) -> Argument {
    Argument::Buffer {
        view: view(operand, element, start, len),
        element,
        writable: true,
    }
}

pub fn floats(operand: u32, start: u64, len: u64) -> Argument {
    buffer(operand, scalar(DType::F32), start, len)
}

pub fn read_only(mut argument: Argument) -> Argument {
    if let Argument::Buffer { writable, .. } = &mut argument {
        *writable = false;
    }
    argument
}

pub fn value(element: ElementType) -> Argument {
    Argument::Value {
        bytes: vec![1; element.size as usize].into(),
        element,
    }
}

pub fn reduction(variable: &str, combiner: Combiner, element: ElementType) -> Reduction {
    Reduction {
        variable: variable.into(),
        combiner,
        result: view(7, element, 1, 1),
        element,
        initialize_to_identity: false,
    }
}

pub fn kernel(source: &str, constants: &[(&str, Constant)]) -> Specialized {
    Specialized {
        module: Module::parse(source).unwrap_or_else(|error| panic!("{error}")),
        entry: 0,
        constants: constants
            .iter()
            .map(|&(name, value)| (name.into(), value))
            .collect(),
        elementwise: false,
    }
}

pub fn range(len: u64) -> Grid {
    Grid::Range([len, 1, 1])
}

pub fn nd_range(global: u64, local: u64) -> Grid {
    Grid::NdRange {
        global: [global, 1, 1],
        local: [local, 1, 1],
    }
}

pub fn launch(kernel: &Specialized, grid: Grid, arguments: &[Argument]) -> Launch {
    Launch {
        kernel: Arc::new(kernel.clone()),
        grid,
        arguments: arguments.into(),
        reductions: Vec::new(),
    }
}

/// The weakest limits, with every aspect.
pub fn capable() -> Target {
    Target {
        aspects: Aspect::ALL.iter().copied().collect(),
        ..Target::baseline()
    }
}

/// The size of each allocation of the buffers that [`plan_on`] gives a launch.
pub const SEGMENT: u64 = 256 << 20;

pub fn plan_on(target: &Target, launch: &Launch) -> Result<Plan, Error> {
    let operands = [Extent {
        len: 1 << 40,
        segment: SEGMENT,
    }; 8];
    let mut planner = Planner::new(target, &operands, SEGMENT);
    wycl_wgsl::plan(&mut planner, launch)?;
    for dispatch in &planner.plan.dispatches {
        assert!(
            dispatch
                .groups
                .iter()
                .all(|groups| (1..=target.max_workgroups).contains(groups))
        );
        assert!(dispatch.bindings.len() <= target.max_bindings as usize);
        for binding in &dispatch.bindings {
            let (extent, last) = (
                planner.extent(binding.memory),
                binding.offset + binding.size - 1,
            );
            assert_eq!(
                (binding.offset % target.binding_alignment, binding.size % 4),
                (0, 0)
            );
            assert!(
                binding.size <= target.max_binding_bytes && last < extent.len.next_multiple_of(256)
            );
            assert_eq!(binding.offset / extent.segment, last / extent.segment);
        }
    }
    Ok(planner.plan)
}

pub fn plan(launch: &Launch) -> Result<Plan, Error> {
    plan_on(&capable(), launch)
}

pub fn program(dispatch: &Dispatch) -> Option<&dyn Program> {
    match &dispatch.shader {
        Shader::Custom(program) => Some(&**program),
        Shader::Builtin(_) | Shader::Fused(_) => None,
    }
}

/// The id of the program of a plan with one dispatch.
pub fn only_id(plan: &Plan) -> u128 {
    assert_eq!(plan.dispatches.len(), 1);
    program(&plan.dispatches[0]).unwrap().id()
}
