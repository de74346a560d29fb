//! Random expressions.
//!
//! Each depends on a run-time value, since a constant one that overflows does not compile. Floats
//! stay small multiples of a power of two, so no operation on them rounds, however it is fused.

use std::fmt;

use wycl::Aspect;

use super::program::{Generator, INPUTS};

#[derive(Clone, Copy, PartialEq)]
pub struct Scalar {
    name: &'static str,
    bits: u32,
    pub aspect: Option<Aspect>,
    pub directive: &'static str,
}

const fn scalar(
    name: &'static str,
    bits: u32,
    aspect: Option<Aspect>,
    directive: &'static str,
) -> Scalar {
    Scalar {
        name,
        bits,
        aspect,
        directive,
    }
}

impl Scalar {
    pub const ALL: [Self; 10] = [
        scalar("u32", 32, None, ""),
        scalar("i32", 32, None, ""),
        scalar("bool", 1, None, ""),
        scalar("f32", 32, None, ""),
        scalar("u64", 64, Some(Aspect::Int64), ""),
        scalar("i64", 64, Some(Aspect::Int64), ""),
        scalar("u16", 16, Some(Aspect::Int16), "enable wgpu_int16;"),
        scalar("i16", 16, Some(Aspect::Int16), "enable wgpu_int16;"),
        scalar("f16", 16, Some(Aspect::Fp16), "enable f16;"),
        scalar("f64", 64, Some(Aspect::Fp64), "enable wgpu_f64;"),
    ];
}

/// A scalar, or a vector if `len` is above one.
#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub scalar: Scalar,
    pub len: usize,
}

pub const U32: Type = Type {
    scalar: Scalar::ALL[0],
    len: 1,
};
pub const I32: Type = Type {
    scalar: Scalar::ALL[1],
    len: 1,
};
pub const BOOL: Type = Type {
    scalar: Scalar::ALL[2],
    len: 1,
};

impl Type {
    pub fn times(self, len: usize) -> Self {
        Self { len, ..self }
    }

    fn is_float(self) -> bool {
        self.scalar.name.starts_with('f')
    }

    pub fn is_integer(self) -> bool {
        self.scalar.name.starts_with(['u', 'i'])
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.len {
            1 => f.write_str(self.scalar.name),
            len => write!(f, "vec{len}<{}>", self.scalar.name),
        }
    }
}

/// In a template, `#` is an operand of the result's type `T`, `?` a `u32`, and `@` a condition.
const INTEGER: &[&str] = &[
    "(# + #)",
    "(# - #)",
    "(# * #)",
    "(# / #)",
    "(# % #)",
    "(# / (# & T(1)))",
    "(# % (# & T(1)))",
    "(# & #)",
    "(# | #)",
    "(# ^ #)",
    "(~#)",
    "(# / T(8))",
    "(# % T(16))",
    "(# % T(7))",
    "(# * T(3) + T(1))",
    "min(#, #)",
    "max(#, #)",
    "abs(#)",
    "clamp(#, T(2), T(90))",
    "select(#, #, @)",
];
const WORD: &[&str] = &[
    "countOneBits(#)",
    "countLeadingZeros(#)",
    "countTrailingZeros(#)",
    "reverseBits(#)",
    "firstLeadingBit(#)",
    "firstTrailingBit(#)",
    "extractBits(#, ? % 40, ? % 40)",
    "insertBits(#, #, ? % 40, ? % 40)",
];
const UNSIGNED_WORD: &[&str] = &[
    "TABLE[? % 5]",
    "dot4U8Packed(?, ?)",
    "u32(dot4I8Packed(?, ?))",
    "pack4xU8(unpack4xU8(?).wzxy + ?)",
    "pack4xI8Clamp(unpack4xI8(?) * 2)",
    "(pack4xU8Clamp(unpack4xU8(?) + 9) * 3)",
    "pack4x8unorm(unpack4x8unorm(?).yxwz)",
    "array(?, ?, ?)[? % 3]",
    "bitcast<u32>(f32(? % 1000 + 1))",
];
const FLOAT: &[&str] = &[
    "(# + #)",
    "(# - #)",
    "(# * #)",
    "(-#)",
    "abs(#)",
    "min(#, #)",
    "max(#, #)",
    "floor(#)",
    "ceil(#)",
    "trunc(#)",
    "round(#)",
    "fract(#)",
    "sign(#)",
    "step(#, #)",
    "fma(#, #, #)",
    "saturate(#)",
    "select(#, #, @)",
];

const COMPARISONS: &[&str] = &[
    "((#) < (#))",
    "(# <= #)",
    "((#) > (#))",
    "(# >= #)",
    "(# == #)",
    "(# != #)",
];

impl Generator {
    /// Each operation on `ty` once, straight on the input: its name, its text and its type.
    pub fn every_operation(&mut self, ty: Type) -> Vec<(String, String, Type)> {
        let bits = ty.scalar.bits;
        let shifts = ["<<", ">>"].map(|to| format!("(# {to} {}(? % {bits}))", U32.times(ty.len)));
        let shifts = shifts.each_ref().map(String::as_str);
        let is_number = ty.is_float() || ty.is_integer();
        let groups = [
            (ty.is_integer(), INTEGER, ty),
            (ty.is_integer(), &shifts, ty),
            (ty.is_integer() && bits == 32, WORD, ty),
            (ty == U32, UNSIGNED_WORD, ty),
            (ty.scalar.name.starts_with('i'), &["(-#)", "sign(#)"], ty),
            (ty.is_float(), FLOAT, ty),
            (
                ty.scalar.name == "f64",
                &[
                    "(trunc(# + T(1e9)) - T(1e9))",
                    "(round(# - T(1e9)) + T(1e9))",
                ],
                ty,
            ),
            (is_number, COMPARISONS, BOOL.times(ty.len)),
            (is_number && ty.len > 1, &["dot(#, #)"], ty.times(1)),
            (ty.len == 3, &["#[? % 3]"], ty.times(1)),
        ];
        let mut operations = Vec::new();
        for (_, templates, result) in groups.into_iter().filter(|group| group.0) {
            for template in templates {
                let mut text = self.expand(template, ty, 0);
                if result.is_float() {
                    text = format!("(floor(clamp({text}, {result}(-8), {result}(8)) * 2) * 0.5)");
                }
                operations.push((template.to_string(), text, result));
            }
        }
        for scalar in self.scalars.clone() {
            let to = Type { scalar, ..ty };
            if to.is_integer() && (!ty.is_float() || scalar == I32.scalar) {
                let template = format!("{to}(#)");
                operations.push((template.clone(), self.expand(&template, ty, 0), to));
            }
        }
        operations
    }

    pub fn any_type(&mut self) -> Type {
        let scalar = self.scalars[self.rng.usize(..self.scalars.len())];
        Type {
            scalar,
            len: self.pick(&[1, 1, 1, 2, 3, 4]),
        }
    }

    fn type_where(&mut self, len: usize, wanted: impl Fn(Type) -> bool) -> Type {
        loop {
            let ty = self.any_type().times(len);
            if wanted(ty) {
                return ty;
            }
        }
    }

    /// Replaces the marks in a template with operands that are at most `depth` deep.
    pub fn expand(&mut self, template: &str, ty: Type, depth: u32) -> String {
        let template = template.replace("T(", &format!("{ty}("));
        let operand = |mark| match mark {
            '#' => self.expression(ty, depth),
            '?' => self.expression(U32, depth),
            '@' => self.expression(BOOL, depth),
            other => other.into(),
        };
        template.chars().map(operand).collect()
    }

    /// A value of `ty`. A float is a multiple of a half from -8 to 8.
    pub fn expression(&mut self, ty: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1).filter(|_| self.rng.u8(..6) > 0) else {
            return self.leaf(ty);
        };
        if self.rng.u8(..5) == 0 {
            return self.rearrangement(ty, depth);
        }
        if ty.is_float() {
            let exact = self.exact_float(ty, depth);
            return format!("(floor(clamp({exact}, {ty}(-8), {ty}(8)) * 2) * 0.5)");
        }
        if ty.is_integer() {
            self.integer(ty, depth)
        } else {
            self.condition(ty, depth)
        }
    }

    fn leaf(&mut self, ty: Type) -> String {
        let places: Vec<_> = self
            .places
            .iter()
            .filter(|place| place.ty == ty)
            .cloned()
            .collect();
        if !places.is_empty() && self.rng.u8(..4) > 0 {
            let place = self.pick(&places);
            return place.text.replace('?', self.pick(&["i", "seed", "trace"]));
        }
        if ty.len > 1 {
            let components: Vec<_> = (0..ty.len).map(|_| self.leaf(ty.times(1))).collect();
            return format!("{ty}({})", components.join(", "));
        }
        let word = format!("input[(i + {}) % {INPUTS}]", self.rng.usize(..INPUTS));
        match ty.scalar.name {
            "bool" => format!("({word} % 3 == 0)"),
            "u64" | "i64" => format!("({ty}({word}) * {ty}(trace) - {ty}(seed))"),
            _ if ty.is_float() => format!("({ty}({word} % 33) * 0.5 - 8)"),
            _ => format!("{ty}({word})"),
        }
    }

    /// Moves components about, whatever their type.
    fn rearrangement(&mut self, ty: Type, depth: u32) -> String {
        let from = ty.times(self.rng.usize(2..=4));
        if ty.len == 1 && self.rng.bool() {
            return self.expand(&format!("#[? % {}]", from.len), from, depth);
        }
        let swizzle: String = (0..ty.len)
            .map(|_| self.pick(&['x', 'y', 'z', 'w'][..from.len]))
            .collect();
        format!("{}.{swizzle}", self.expression(from, depth))
    }

    /// One operation on floats, whose result even `f16` holds exactly.
    fn exact_float(&mut self, ty: Type, depth: u32) -> String {
        let (template, operand) = match (self.rng.u8(..4), ty.len) {
            (0, 1) => ("dot(#, #)", ty.times(self.rng.usize(2..=4))),
            (0, 2) => (
                self.pick(&["(mat2x2(#, #) * #)", "(# * transpose(mat2x2(#, #)))"]),
                ty,
            ),
            (0, 3) => ("cross(#, #)", ty),
            _ => (self.pick(FLOAT), ty),
        };
        self.expand(template, operand, depth)
    }

    fn integer(&mut self, ty: Type, depth: u32) -> String {
        let template = match self.rng.u8(..10) {
            0 => {
                let from = self.type_where(ty.len, |from| !from.is_float());
                return format!("{ty}({})", self.expression(from, depth));
            }
            1 => {
                let from = self.type_where(ty.len, Type::is_float);
                return format!(
                    "{ty}({}({} * 2.5))",
                    I32.times(ty.len),
                    self.expression(from, depth)
                );
            }
            2 => {
                let (direction, distance) = (self.pick(&["<<", ">>"]), U32.times(ty.len));
                &format!("(# {direction} {distance}(? % {}))", ty.scalar.bits)
            }
            3 if ty.scalar.bits == 32 => self.pick(WORD),
            4 if ty == U32 => self.pick(UNSIGNED_WORD),
            4 if ty.scalar.name.starts_with('i') => self.pick(&["(-#)", "sign(#)"]),
            5 if ty.len == 1 => return self.expand("dot(#, #)", ty.times(3), depth),
            _ => self.pick(INTEGER),
        };
        self.expand(template, ty, depth)
    }

    fn condition(&mut self, ty: Type, depth: u32) -> String {
        let (template, operand) = match (self.rng.u8(..6), ty.len) {
            (0, 1) => (self.pick(&["(# && #)", "(# || #)"]), ty),
            (1, 1) => (self.pick(&["any(#)", "all(#)"]), ty.times(3)),
            (2, _) => (self.pick(&["(!#)", "(# & #)", "(# | #)", "(# != #)"]), ty),
            _ => {
                let number = self.type_where(ty.len, |ty| ty.is_float() || ty.is_integer());
                (self.pick(COMPARISONS), number)
            }
        };
        self.expand(template, operand, depth)
    }

    /// A statement that mixes every bit of a value into the trace.
    pub fn note(&mut self, value: &str, ty: Type) -> String {
        let (name, words) = (self.name(), U32.times(ty.len));
        let folded = match ty.scalar.bits {
            _ if ty.is_float() => format!("{words}({name} * 2 + 16)"),
            64 => format!("{words}({name}) + 3 * {words}({name} >> {words}(32))"),
            _ => format!("{words}({name})"),
        };
        let word = match ty.len {
            1 => folded,
            len => format!("dot({folded}, vec4u(1, 5, 17, 257).{})", &"xyzw"[..len]),
        };
        format!("let {name} = {value}; note({word});\n")
    }
}
