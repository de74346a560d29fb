//! For tests: writes a kernel in the language of Metal or Direct3D, as wgpu's back ends would.
//!
//! The limits, capabilities, bindings and options are those of wgpu-hal 31.

use std::collections::HashSet;
use std::fmt;

use naga::back::{hlsl, msl};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Module, ResourceBinding, StorageAccess};

/// An API whose compiler takes text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Api {
    /// It takes MSL.
    Metal,
    /// It takes HLSL.
    Direct3D,
}

/// Why a kernel was not translated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It needs this, which no device of the API has, so no planner may choose it there.
    Lacks(&'static str),
    /// A device could be given it, and would fail.
    Fault(String),
}

fn fault(cause: impl fmt::Debug) -> Refusal {
    Refusal::Fault(format!("{cause:?}"))
}

const WORKGROUP_BYTES: u32 = 32 << 10;
const INVOCATIONS: u32 = 1024;
/// Both compilers stem from clang, and have its limit.
const BRACKET_DEPTH: i32 = 256;
const UNIFORM_BYTES: u32 = 64 << 10;
/// Of Metal's 31 slots wgpu keeps two, and one is for the parameters.
const METAL_BINDINGS: usize = 28;

const EVERYWHERE: Capabilities = Capabilities::IMMEDIATES
    .union(Capabilities::SHADER_INT64)
    .union(Capabilities::SUBGROUP);
const SHORT_TYPES: Capabilities = Capabilities::SHADER_FLOAT16.union(Capabilities::SHADER_INT16);
const WIDE_ATOMICS: Capabilities =
    Capabilities::SHADER_INT64_ATOMIC_ALL_OPS.union(Capabilities::SHADER_INT64_ATOMIC_MIN_MAX);

/// Each version of MSL with what it adds, from that of macOS 11.
const MSL_VERSIONS: [((u8, u8), Capabilities); 2] = [
    ((2, 3), SHORT_TYPES.union(Capabilities::SUBGROUP_BARRIER)),
    ((3, 0), Capabilities::SHADER_FLOAT32_ATOMIC),
];

/// Each shader model of DXC with what it adds.
const SHADER_MODELS: [(hlsl::ShaderModel, Capabilities); 3] = [
    (hlsl::ShaderModel::V6_0, Capabilities::empty()),
    (hlsl::ShaderModel::V6_2, SHORT_TYPES),
    (hlsl::ShaderModel::V6_6, WIDE_ATOMICS),
];

/// What only some APIs have.
const OPTIONAL: [(&str, Capabilities); 5] = [
    ("f64", Capabilities::FLOAT64),
    ("cooperative matrices", Capabilities::COOPERATIVE_MATRIX),
    ("64-bit atomics", WIDE_ATOMICS),
    ("f32 atomics", Capabilities::SHADER_FLOAT32_ATOMIC),
    ("subgroup barriers", Capabilities::SUBGROUP_BARRIER),
];

impl Api {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Metal, Self::Direct3D];

    /// That of a file in its language.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Metal => "metal",
            Self::Direct3D => "hlsl",
        }
    }

    /// The text of `module` in the oldest version of the language that can express it. A trusted
    /// kernel gets no safety checks. The first line of HLSL is a comment with DXC's arguments.
    pub fn translate(self, module: &Module, is_trusted: bool) -> Result<String, Refusal> {
        self.check_limits(module)?;
        let module = &mut module.clone();
        crate::merge_aliases(module);
        self.place_params(module)?;
        let text = match self {
            Self::Metal => {
                let (version, info) = oldest(module, &MSL_VERSIONS)?;
                to_msl(module, &info, version, !is_trusted)?
            }
            Self::Direct3D => {
                let (model, info) = oldest(module, &SHADER_MODELS)?;
                to_hlsl(module, &info, model, !is_trusted)?
            }
        };
        #[cfg(test)]
        tests::save_if_asked(self, &text);
        check_text(&text).map(|()| text)
    }

    fn check_limits(self, module: &Module) -> Result<(), Refusal> {
        let [entry] = &module.entry_points[..] else {
            return Err(fault("it has several entry points"));
        };
        let [x, y, z] = entry.workgroup_size;
        let variables = || module.global_variables.iter().map(|(_, variable)| variable);
        let shared: u32 = variables()
            .filter(|variable| variable.space == AddressSpace::WorkGroup)
            .map(|variable| size_of_variable(module, variable).next_multiple_of(16))
            .sum();
        let bindings = variables()
            .filter(|variable| matches!(variable.space, AddressSpace::Storage { .. }))
            .count();
        if x * y * z > INVOCATIONS || self == Self::Direct3D && z > 64 {
            Err(Refusal::Lacks("larger workgroups"))
        } else if shared > WORKGROUP_BYTES {
            Err(Refusal::Lacks("more workgroup memory"))
        } else if self == Self::Metal && bindings > METAL_BINDINGS {
            Err(Refusal::Lacks("more bindings"))
        } else {
            Ok(())
        }
    }

    /// Moves parameters that are too large for immediates to a uniform buffer, as the runtime does.
    fn place_params(self, module: &mut Module) -> Result<(), Refusal> {
        let immediate_bytes = match self {
            Self::Metal => 1024,
            Self::Direct3D => 128,
        };
        let found = module.global_variables.iter().find(|(_, variable)| {
            matches!(
                variable.space,
                AddressSpace::Immediate | AddressSpace::Uniform
            )
        });
        let Some((handle, variable)) = found else {
            return Ok(());
        };
        let size = size_of_variable(module, variable);
        if size > UNIFORM_BYTES {
            return Err(fault("its parameters exceed a uniform buffer"));
        } else if size > immediate_bytes {
            let variable = &mut module.global_variables[handle];
            variable.space = AddressSpace::Uniform;
            variable.binding = Some(ResourceBinding {
                group: 1,
                binding: 0,
            });
        }
        Ok(())
    }
}

fn size_of_variable(module: &Module, variable: &naga::GlobalVariable) -> u32 {
    module.types[variable.ty].inner.size(module.to_ctx())
}

/// Looks for what naga is known to write although the compilers refuse it.
fn check_text(text: &str) -> Result<(), Refusal> {
    for [open, close] in [*b"()", *b"[]", *b"{}"] {
        let mut depth = 0;
        for byte in text.bytes() {
            depth += i32::from(byte == open) - i32::from(byte == close);
            if depth > BRACKET_DEPTH {
                return Err(fault("its brackets nest too deeply"));
            }
        }
    }
    let is_head = |line: &&str| line.starts_with(char::is_alphabetic) && line.ends_with(") {");
    let mut heads = HashSet::new();
    match text
        .lines()
        .filter(is_head)
        .find(|&head| !heads.insert(head))
    {
        Some(head) => Err(Refusal::Fault(format!("it defines twice: {head}"))),
        None => Ok(()),
    }
}

/// The first of `versions` in which `module` is valid.
fn oldest<V: Copy>(
    module: &Module,
    versions: &[(V, Capabilities)],
) -> Result<(V, ModuleInfo), Refusal> {
    let validate =
        |capabilities| Validator::new(ValidationFlags::all(), capabilities).validate(module);
    let mut capabilities = EVERYWHERE;
    for &(version, added) in versions {
        capabilities |= added;
        if let Ok(info) = validate(capabilities) {
            return Ok((version, info));
        }
    }
    let all = (OPTIONAL.iter()).fold(capabilities, |all, &(_, optional)| all | optional);
    validate(all).map_err(fault)?;
    let is_lacking =
        |optional| !capabilities.contains(optional) && validate(all - optional).is_err();
    let lacking = OPTIONAL.iter().find(|&&(_, optional)| is_lacking(optional));
    Err(lacking.map_or_else(|| fault("it is invalid"), |&(name, _)| Refusal::Lacks(name)))
}

/// Each bound variable in the order of the layout, with its space.
fn bindings(module: &Module) -> Vec<(ResourceBinding, AddressSpace)> {
    let variables = module.global_variables.iter();
    let mut bindings: Vec<_> = variables
        .filter_map(|(_, variable)| Some((variable.binding?, variable.space)))
        .collect();
    bindings.sort_by_key(|&(binding, _)| binding);
    bindings
}

fn is_writable(space: AddressSpace) -> bool {
    matches!(space, AddressSpace::Storage { access } if access.contains(StorageAccess::STORE))
}

fn to_msl(
    module: &Module,
    info: &ModuleInfo,
    lang_version: (u8, u8),
    has_checks: bool,
) -> Result<String, Refusal> {
    let bindings = bindings(module);
    let slots = (1..).zip(&bindings).map(|(slot, &(binding, space))| {
        let target = msl::BindTarget {
            buffer: Some(slot),
            mutable: is_writable(space),
            ..Default::default()
        };
        (binding, target)
    });
    let resources = msl::EntryPointResources {
        resources: slots.collect(),
        immediates_buffer: Some(0),
        sizes_buffer: Some(1 + bindings.len() as u8),
    };
    let policy = match has_checks {
        true => BoundsCheckPolicy::Restrict,
        false => BoundsCheckPolicy::Unchecked,
    };
    let options = msl::Options {
        lang_version,
        per_entry_point_map: [(module.entry_points[0].name.clone(), resources)].into(),
        fake_missing_bindings: false,
        bounds_check_policies: BoundsCheckPolicies {
            index: policy,
            buffer: policy,
            ..Default::default()
        },
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: has_checks,
        emit_int_div_checks: has_checks,
        ..Default::default()
    };
    let (text, report) =
        msl::write_string(module, info, &options, &Default::default()).map_err(fault)?;
    report.entry_point_names[0].as_ref().map_err(fault)?;
    Ok(text)
}

fn to_hlsl(
    module: &Module,
    info: &ModuleInfo,
    shader_model: hlsl::ShaderModel,
    has_checks: bool,
) -> Result<String, Refusal> {
    // Constant buffers, read-only buffers and writable ones each count their own registers.
    let mut counts = [0; 3];
    let mut next_register = |space: AddressSpace| {
        let count = match space {
            AddressSpace::Storage { .. } => &mut counts[1 + usize::from(is_writable(space))],
            _ => &mut counts[0],
        };
        hlsl::BindTarget {
            register: std::mem::replace(count, *count + 1),
            ..Default::default()
        }
    };
    let options = hlsl::Options {
        shader_model,
        immediates_target: Some(next_register(AddressSpace::Immediate)),
        binding_map: (bindings(module).into_iter())
            .map(|(binding, space)| (binding, next_register(space)))
            .collect(),
        // These hold `num_workgroups`.
        special_constants_binding: Some(next_register(AddressSpace::Uniform)),
        fake_missing_bindings: false,
        zero_initialize_workgroup_memory: false,
        restrict_indexing: has_checks,
        force_loop_bounding: has_checks,
        ..Default::default()
    };
    let mut text = String::new();
    let report = hlsl::Writer::new(&mut text, &options, &Default::default())
        .write(module, info, None)
        .map_err(fault)?;
    let entry = report.entry_point_names[0].as_ref().map_err(fault)?;
    let short_types = match shader_model >= hlsl::ShaderModel::V6_2 {
        true => " -enable-16bit-types",
        false => "",
    };
    let model = shader_model.to_str();
    Ok(format!(
        "// -E {entry} -T cs_{model} -HV 2018 -no-warnings -Ges{short_types}\n{text}"
    ))
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    use std::path::Path;

    use super::*;

    /// For a real compiler, such as the one that `.ci/wine/run` has.
    pub(super) fn save_if_asked(api: Api, text: &str) {
        if let Some(folder) = std::env::var_os("WYCL_SAVE_TEXTS") {
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
            let name = format!("{hash:016x}.{}", api.extension());
            std::fs::write(Path::new(&folder).join(name), text).unwrap();
        }
    }

    fn translate(declarations: &str, size: &str, body: &str) -> [Result<String, Refusal>; 2] {
        let source =
            format!("{declarations} @compute @workgroup_size({size}) fn run() {{ {body} }}");
        let module = naga::front::wgsl::parse_str(&source).unwrap();
        Api::ALL.map(|api| api.translate(&module, true))
    }

    fn lacks(declarations: &str, size: &str, body: &str) -> [Option<&'static str>; 2] {
        translate(declarations, size, body).map(|outcome| match outcome {
            Ok(_) => None,
            Err(Refusal::Lacks(what)) => Some(what),
            Err(fault) => panic!("{fault:?}"),
        })
    }

    fn buffer(binding: usize, ty: &str) -> String {
        format!("@group(0) @binding({binding}) var<storage, read_write> x{binding}: {ty};")
    }

    #[test]
    fn each_api_refuses_what_it_lacks() {
        let f64 = "enable wgpu_f64;".to_owned() + &buffer(0, "f64");
        assert_eq!(lacks(&f64, "1", "x0 += 1;"), [Some("f64"); 2]);
        let add = |ty| lacks(&buffer(0, ty), "1", "atomicAdd(&x0, 1);");
        assert_eq!(add("atomic<u64>"), [Some("64-bit atomics"), None]);
        assert_eq!(add("atomic<f32>"), [None, Some("f32 atomics")]);
        assert_eq!(
            lacks("", "1", "subgroupBarrier();"),
            [None, Some("subgroup barriers")]
        );
        assert_eq!(lacks("", "1, 1, 65", ""), [None, Some("larger workgroups")]);
        let shared = |len| lacks(&format!("var<workgroup> t: array<u32, {len}>;"), "1", "");
        assert_eq!(shared(8192), [None; 2]);
        assert_eq!(shared(8193), [Some("more workgroup memory"); 2]);
        let bound = |count| (0..count).map(|at| buffer(at, "u32")).collect::<String>();
        assert_eq!(lacks(&bound(28), "1", ""), [None; 2]);
        assert_eq!(lacks(&bound(29), "1", ""), [Some("more bindings"), None]);
    }

    #[test]
    fn an_invalid_kernel_is_a_fault() {
        let read_only = "@group(0) @binding(0) var<uniform> x: array<u32, 4>;";
        for outcome in translate(read_only, "1", "_ = x[1];") {
            assert!(matches!(outcome, Err(Refusal::Fault(_))), "{outcome:?}");
        }
    }

    #[test]
    fn an_alias_shares_the_helpers_of_its_type() {
        let declarations = "alias Item = u32; alias Row = array<Item, 2>; struct Table { row: Row }
            const NONE = Item(); const ZERO = u32();
            fn first(row: ptr<function, Row>) -> Item { return row[0]; }";
        let body = "var row = Row(x0, NONE); var other = array<u32, 2>(ZERO, x0);
            x0 = first(&row) + other[x0] + Table(row).row[1];";
        let [_, hlsl] = translate(&(buffer(0, "u32") + declarations), "1", body);
        let hlsl = hlsl.unwrap();
        assert_eq!(hlsl.matches("uint ZeroValueuint() {").count(), 1, "{hlsl}");
        assert_eq!(hlsl.matches(" Constructarray2_uint_(uint ").count(), 1);
    }

    #[test]
    fn text_that_the_compilers_refuse_is_a_fault() {
        let nested = |depth| check_text(&("(".repeat(depth) + &")".repeat(depth)));
        assert!(nested(256).is_ok() && nested(257).is_err());
        assert!(check_text("int f(int a) {\n}\nint f(uint a) {\n}").is_ok());
        assert!(check_text("int f(int a) {\n}\nint f(int a) {\n}").is_err());
    }

    #[test]
    fn hlsl_names_the_oldest_model_that_will_do() {
        let first_line = |declarations: &str| {
            let [_, hlsl] = translate(declarations, "1", "x0 += 1;");
            hlsl.unwrap().lines().next().unwrap().to_owned()
        };
        assert!(first_line(&buffer(0, "u64")).starts_with("// -E run -T cs_6_0 "));
        let halves = first_line(&("enable f16;".to_owned() + &buffer(0, "f16")));
        assert!(halves.contains("cs_6_2") && halves.ends_with("-enable-16bit-types"));
    }
}
