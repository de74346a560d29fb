//! Random kernels with no races, no stray indices and no result that WGSL leaves to the device.

use fastrand::Rng;
use wycl::Aspect;

use super::expression::{Scalar, Type, U32};

pub const INPUTS: usize = 64;
/// One for each atomic operation whose order does not matter.
pub const COUNTERS: usize = 5;

pub struct Program {
    pub seed: u64,
    pub source: String,
    pub input: Vec<u32>,
    pub invocations: usize,
    /// The size of a workgroup, if the kernel has barriers.
    pub group: Option<usize>,
}

/// A name, or a path from one, that expressions may read.
#[derive(Clone)]
pub struct Place {
    pub text: String,
    pub ty: Type,
    pub mutable: bool,
}

/// A function `f<n>(value: input, cell: ptr<function, u32>) -> output`.
#[derive(Clone, Copy)]
pub struct Function {
    pub input: Type,
    pub output: Type,
}

pub struct Generator {
    pub rng: Rng,
    pub scalars: Vec<Scalar>,
    pub places: Vec<Place>,
    pub functions: Vec<Function>,
    /// The type that the current function returns; `None` in the entry point.
    pub output: Option<Type>,
    pub group: Option<usize>,
    /// Drivers inline every call, so each function may make only a few.
    pub calls_left: u32,
    names: u32,
}

/// Random words, with a third of them at the edges of the types.
fn input(rng: &mut Rng) -> Vec<u32> {
    let edges = [
        0,
        1,
        2,
        31,
        32,
        0x7fff,
        0x8000,
        0x7fff_ffff,
        0x8000_0000,
        !0,
    ];
    let word = |i| match i % 3 {
        0 => edges[rng.usize(..edges.len())],
        _ => rng.u32(..),
    };
    (0..INPUTS).map(word).collect()
}

impl Program {
    pub fn generate(seed: u64, aspects: &[Aspect]) -> Self {
        let mut rng = Rng::with_seed(seed);
        let input = input(&mut rng);
        let size = [1, 7, 32, 48, 64, 256][rng.usize(..6)];
        let group = rng.bool().then_some(size);
        let invocations = group.map_or(rng.usize(1..700), |size| size * rng.usize(1..4));
        let usable = |scalar: &Scalar| {
            scalar
                .aspect
                .is_none_or(|a| aspects.contains(&a) && rng.bool())
        };
        let scalars = Scalar::ALL.into_iter().filter(usable).collect();
        Self {
            seed,
            source: Generator::new(rng, scalars, group).module(size),
            input,
            invocations,
            group,
        }
    }

    /// A kernel in which each run of [`INPUTS`] invocations does one operation on `ty`, and their names.
    pub fn of_operations(ty: Type, scalars: &[Scalar]) -> (Self, Vec<String>) {
        let mut rng = Rng::with_seed(0);
        let input = input(&mut rng);
        let mut generator = Generator::new(rng, scalars.to_vec(), None);
        let (mut names, mut cases) = (Vec::new(), String::new());
        for (name, text, result) in generator.every_operation(ty) {
            cases += &format!(
                "case {}u {{ {} }}\n",
                names.len(),
                generator.note(&text, result)
            );
            names.push(name);
        }
        let body = format!("switch i / {INPUTS} {{\n{cases}default {{}} }}\n");
        let program = Self {
            seed: 0x9e37_79b9,
            source: generator.prelude() + &entry_point(INPUTS, &body),
            input,
            invocations: names.len() * INPUTS,
            group: None,
        };
        (program, names)
    }
}

fn entry_point(size: usize, body: &str) -> String {
    format!(
        "@compute @workgroup_size({size})
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {{
i = id.x;
{body}results[i] = trace;
}}
"
    )
}

impl Generator {
    fn new(rng: Rng, scalars: Vec<Scalar>, group: Option<usize>) -> Self {
        Self {
            rng,
            scalars,
            places: Vec::new(),
            functions: Vec::new(),
            output: None,
            group,
            calls_left: 0,
            names: 0,
        }
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    pub fn add_place(&mut self, text: &str, ty: Type, mutable: bool) {
        self.places.push(Place {
            text: text.into(),
            ty,
            mutable,
        });
    }

    fn prelude(&self) -> String {
        let mut directives: Vec<_> = self.scalars.iter().map(|scalar| scalar.directive).collect();
        directives.dedup();
        format!(
            "{}
@group(0) @binding(0) var<uniform> seed: u32;
@group(0) @binding(1) var<storage> input: array<u32>;
@group(0) @binding(2) var<storage, read_write> results: array<u32>;
@group(0) @binding(3) var<storage, read_write> counters: array<atomic<u32>>;
const TABLE = array(3u, 1u, 4u, 0xffffffffu, 5u);
var<private> i: u32;
var<private> trace = 1u;
fn note(word: u32) {{ trace = (trace ^ (trace >> 15)) * 0x2c1b3c6d + word; }}
",
            directives.concat()
        )
    }

    fn module(&mut self, size: usize) -> String {
        let (first, second) = (self.any_type(), self.any_type());
        let mut source = self.prelude();
        source += &format!(
            "struct Item {{ first: {first}, rest: array<{second}, 3> }}
var<private> items: array<Item, 2>;
var<private> item: Item;
"
        );
        for text in ["i", "seed", "trace"] {
            self.add_place(text, U32, false);
        }
        // Each `?` becomes an index.
        for (text, ty) in [
            ("item.first", first),
            ("item.rest[1]", second),
            ("items[? % 2].first", first),
            ("items[? % 2].rest[? % 3]", second),
        ] {
            self.add_place(text, ty, true);
        }
        for _ in 0..self.rng.usize(..4) {
            source += &self.function();
        }
        if let Some(size) = self.group {
            source += &format!(
                "var<workgroup> tile: array<vec4u, {size}>;\nvar<workgroup> total: atomic<u32>;\n"
            );
        }
        (self.output, self.calls_left) = (None, 3);
        self.add_place("lane", U32, false);
        let body = self.entry_body();
        source + &entry_point(size, &body)
    }

    fn function(&mut self) -> String {
        let (function, outer) = (
            Function {
                input: self.any_type(),
                output: self.any_type(),
            },
            self.places.len(),
        );
        let Function { input, output } = function;
        (self.output, self.calls_left) = (Some(output), 1);
        self.add_place("value", input, false);
        self.add_place("(*cell)", U32, true);
        let body = self.function_body(output);
        // The CPU device does not inline a function that nests this deep.
        let depth = self.pick(&[0, 0, 50]);
        let nesting = format!("{}note(1u);{}", "{".repeat(depth), "}".repeat(depth));
        self.places.truncate(outer);
        self.functions.push(function);
        let number = self.functions.len() - 1;
        format!(
            "fn f{number}(value: {input}, cell: ptr<function, u32>) -> {output} {{\n{nesting}\n{body}}}\n"
        )
    }
}
