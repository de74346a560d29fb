//! Random statements.

use super::expression::{BOOL, I32, Type, U32};
use super::program::{COUNTERS, Generator};

const EXPRESSION_DEPTH: u32 = 2;

/// What a statement may do where it stands.
#[derive(Clone, Copy)]
struct Context {
    /// How much deeper blocks may nest, which also keeps loops within lavapipe's cap.
    depth: u32,
    in_loop: bool,
    /// All invocations of a workgroup get here together.
    uniform: bool,
}

impl Generator {
    pub fn entry_body(&mut self) -> String {
        let context = Context {
            depth: 3,
            in_loop: false,
            uniform: self.group.is_some(),
        };
        let count = self.rng.usize(2..9);
        self.statements(context, count) + &self.note_variables()
    }

    pub fn function_body(&mut self, output: Type) -> String {
        let body = self.statements(
            Context {
                depth: 2,
                in_loop: false,
                uniform: false,
            },
            2,
        );
        body + &self.fill("return #;\n", output)
    }

    fn fill(&mut self, template: &str, ty: Type) -> String {
        self.expand(template, ty, EXPRESSION_DEPTH)
    }

    fn note_variables(&mut self) -> String {
        let variables = self
            .places
            .clone()
            .into_iter()
            .filter(|place| place.mutable);
        variables
            .map(|place| self.note(&place.text.replace('?', "i"), place.ty))
            .collect()
    }

    fn statements(&mut self, context: Context, count: usize) -> String {
        (0..count).map(|_| self.statement(context)).collect()
    }

    fn block(&mut self, context: Context) -> String {
        let (outer, count) = (self.places.len(), self.rng.usize(1..4));
        let body = self.statements(
            Context {
                depth: context.depth - 1,
                ..context
            },
            count,
        );
        self.places.truncate(outer);
        format!("{{\n{body}}}\n")
    }

    fn statement(&mut self, context: Context) -> String {
        let divergent = Context {
            uniform: false,
            ..context
        };
        match self.rng.u8(..16) {
            0 | 1 if context.depth > 0 => {
                let branch = self.fill("if # ", BOOL) + &self.block(divergent);
                if self.rng.bool() {
                    branch + "else " + &self.block(divergent)
                } else {
                    branch
                }
            }
            2 | 3 if context.depth > 0 => self.repetition(context),
            4 if context.depth > 0 => {
                let selector = self.fill("switch # % 4 {\n", I32);
                let case = |label| format!("{label} {}", self.block(divergent));
                selector + &["case 1, -2", "default", "case 0"].map(case).concat() + "}\n"
            }
            5 | 6 if context.uniform => self.exchange(),
            5 | 6 if context.in_loop => {
                let jump = self.pick(&[
                    "if # { break; }\n",
                    "if # { continue; }\n",
                    "if # { note(2u); break; }\n",
                ]);
                self.fill(jump, BOOL)
            }
            7 => match self.output {
                Some(ty) => self.fill("if @ { return #; }\n", ty),
                None if self.group.is_none() => {
                    self.fill("if ? % 5 == 0 { results[i] = trace; return; }\n", U32)
                }
                None => self.assignment(),
            },
            8 | 9 if self.calls_left > 0 && !self.functions.is_empty() => self.call(),
            10 => {
                let counter = self.rng.usize(..COUNTERS);
                let operation = ["Add", "Sub", "Max", "Or", "Xor"][counter];
                self.fill(
                    &format!("atomic{operation}(&counters[{counter}], #);\n"),
                    U32,
                )
            }
            11 | 12 => self.declaration(),
            13 => {
                let ty = self.any_type();
                let value = self.expression(ty, EXPRESSION_DEPTH + 1);
                self.note(&value, ty)
            }
            _ => self.assignment(),
        }
    }

    fn declaration(&mut self) -> String {
        let (name, ty) = (self.name(), self.any_type());
        let (template, place, mutable) = match self.rng.u8(..5) {
            0 => (format!("let {name} = #;\n"), name, false),
            1 => (format!("var {name}: {ty};\n"), name, true),
            2 => (
                format!("var {name} = array(#, #);\n"),
                format!("{name}[? % 2]"),
                true,
            ),
            _ => (format!("var {name} = #;\n"), name, true),
        };
        let statement = self.fill(&template, ty);
        self.add_place(&place, ty, mutable);
        statement
    }

    fn assignment(&mut self) -> String {
        let variables: Vec<_> = self
            .places
            .iter()
            .filter(|place| place.mutable)
            .cloned()
            .collect();
        let place = self.pick(&variables);
        let (text, ty) = (&place.text, place.ty);
        let statement = match self.rng.u8(..8) {
            0 => self.fill(
                "{ let old = items[? % 2]; items[? % 2] = item; item = old; }\n",
                ty,
            ),
            1 if ty.len > 1 => self.fill(&format!("{text}[? % {}] = #;\n", ty.len), ty.times(1)),
            2 | 3 if ty.is_integer() => self.fill(&format!("{text} += #;\n"), ty),
            _ => self.fill(&format!("{text} = #;\n"), ty),
        };
        if self.rng.bool() {
            statement + &self.note(&text.replace('?', "i"), ty)
        } else {
            statement
        }
    }

    fn repetition(&mut self, context: Context) -> String {
        let (counter, outer) = (self.name(), self.places.len());
        let uniform = context.uniform && self.rng.bool();
        let limit = if uniform {
            "seed % 3 + 1".into()
        } else {
            self.expand("# % 4", U32, 1)
        };
        self.add_place(&counter, U32, false);
        // In a uniform loop, a jump could take some invocations past a barrier.
        let body = self.block(Context {
            in_loop: !uniform,
            uniform,
            ..context
        });
        self.places.truncate(outer);
        match self.rng.bool() {
            true => {
                format!("for (var {counter} = 0u; ({counter} < ({limit})); {counter}++) {body}")
            }
            false => format!(
                "var {counter} = 0u;\nloop {{ {body}continuing {{ {counter}++; break if {counter} >= {limit}; }} }}\n"
            ),
        }
    }

    fn call(&mut self) -> String {
        self.calls_left -= 1;
        let (number, cell, result) = (
            self.rng.usize(..self.functions.len()),
            self.name(),
            self.name(),
        );
        let function = self.functions[number];
        let call = self.fill(
            &format!("var {cell} = ?;\nlet {result} = f{number}(#, &{cell});\n"),
            function.input,
        );
        self.add_place(&cell, U32, true);
        self.add_place(&result, function.output, false);
        call + &self.note(&result, function.output)
    }

    /// Passes values between the invocations of a workgroup.
    fn exchange(&mut self) -> String {
        let (name, size) = (self.name(), self.group.unwrap_or(1));
        let (write, read, barrier) = match self.rng.u8(..4) {
            0 => (
                "if @ { atomicAdd(&total, ?); }",
                "atomicLoad(&total)".into(),
                "workgroup",
            ),
            1 => (
                "if lane == 0 { tile[0].y = ?; }",
                "workgroupUniformLoad(&tile[0]).y".into(),
                "workgroup",
            ),
            2 => (
                "results[i] = ?;",
                format!("results[i - lane + ? % {size}]"),
                "storage",
            ),
            _ => (
                "if @ { tile[lane] = #; }",
                format!("tile[? % {size}][? % 4]"),
                "workgroup",
            ),
        };
        let template = format!(
            "{write}\n{barrier}Barrier();\nlet {name} = {read};\n{barrier}Barrier();\nnote({name});\n"
        );
        let statements = self.fill(&template, U32.times(4));
        self.add_place(&name, U32, false);
        statements
    }
}
