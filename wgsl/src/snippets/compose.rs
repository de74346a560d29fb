//! Writing the module of the snippets, and checking it.

use naga::TypeInner;
use wycl_shaders::DType;
use wycl_shaders::snippets::{Member, Outline, Pattern, words_of};

use super::arguments::{self, Declaration, PACKED_BYTES, element_type_name, widened};
use super::text::{Grammar, Snippet, Text};
use super::usage::{Usage, members_of};
use super::{Algorithm, Definition, Selection, Snippets, names};
use crate::adapt::accessors::PLACEHOLDER_GROUP;
use crate::cache::Cache;
use crate::check::{Checked, error_at, tokens};
use crate::{Error, limits};

/// A module needs an aspect only for the types that it uses.
pub(super) const DIRECTIVES: &str = "enable f16;\nenable wgpu_f64;\nenable wgpu_int16;\n";

/// An argument's name, and the type of its value or the name of that of its elements.
pub(super) type Declared = (String, Result<DType, String>);

struct Composer<'a> {
    text: Text<'a>,
    declared: Vec<Declared>,
    preamble: Snippet<'a>,
    /// The snippets so far, with the length of the text once each was added.
    functions: Vec<(Snippet<'a>, usize)>,
}

impl<'a> Composer<'a> {
    fn declare(&mut self, list: Snippet<'a>, Declaration { name, ty }: Declaration<'a>) {
        let (number, place) = (
            self.declared.len(),
            name.start..name.start + name.text.len(),
        );
        match ty.clone() {
            Ok(dtype) => self
                .text
                .wrap_part("var<private> ", list, place, &format!(": {dtype};")),
            // To naga, an array of an alias is a type of its own, so the variable does not use that.
            Err(element) => {
                let wrap_type = |text: &mut Text<'a>, before: &str, after: &str| match seen_as(
                    &list.text[element.clone()],
                ) {
                    Some(wgsl) => text.push(&[before, wgsl, after].concat()),
                    None => text.wrap_part(before, list, element.clone(), after),
                };
                wrap_type(
                    &mut self.text,
                    &format!("alias wycl_Element{number} = "),
                    ";",
                );
                self.text.wrap_part(&placeholder(number), list, place, ":");
                wrap_type(&mut self.text, "array<", ">;");
            }
        }
        let ty = ty.map_err(|element| list.text[element].to_owned());
        self.declared.push((name.text.to_owned(), ty));
    }

    /// An array that the algorithm adds to the user's.
    fn add_array(&mut self, name: &str, element: &str) {
        let (number, wgsl) = (self.declared.len(), seen_as(element).unwrap_or(element));
        self.text.push(&format!(
            "alias wycl_Element{number} = {wgsl};\n{}{name}: array<{wgsl}>;\n",
            placeholder(number)
        ));
        self.declared
            .push((name.to_owned(), Err(element.to_owned())));
    }

    /// The text so far and then the preamble, which is last so that it cannot run on into ours.
    fn check(&self) -> Result<(Checked, Text<'a>), Error> {
        let text = self.with_preamble(self.text.clone());
        let declared = names::declarations(&text.source);
        let checked = match declared
            .iter()
            .find(|name| names::PREDECLARED.contains(&name.text))
        {
            Some(name) => Err(error_at(
                &text.source,
                name.span(),
                "WGSL has a use for this name",
            )),
            None => Checked::new(&text.source),
        };
        match checked {
            Ok(checked) => Ok((checked, text)),
            Err(Error::Build(message)) => Err(self.culprit().error(0..0, message)),
            Err(error) => Err(text.blame(error)),
        }
    }

    fn with_preamble(&self, mut text: Text<'a>) -> Text<'a> {
        let declarations = names::past_directives(self.preamble.text)..self.preamble.text.len();
        text.wrap_part("\n", self.preamble, declarations, "");
        text
    }

    /// For an error that has no place: the first snippet with which the module fails.
    fn culprit(&self) -> Snippet<'a> {
        let fails = |len| Checked::new(&self.with_preamble(self.text.up_to(len)).source).is_err();
        let found = self.functions.iter().find(|&&(_, end)| fails(end));
        found.map_or(self.preamble, |&(snippet, _)| snippet)
    }

    /// A function that returns `expression`, converted by `conversion` if that is not empty.
    fn returning(
        &mut self,
        head: &str,
        conversion: &str,
        snippet: Snippet<'a>,
        tail: &str,
    ) -> Result<(), Error> {
        snippet.check_contained(Grammar::Expression)?;
        if tokens(snippet.text).next().is_none() {
            return Err(snippet.error(0..0, "expected an expression, but there is none"));
        }
        let before = format!("\n{head}\nreturn {conversion}((");
        self.text
            .wrap(&before, snippet, &format!(")){tail};\n}}\n"));
        self.functions.push((snippet, self.text.source.len()));
        Ok(())
    }

    fn doing(&mut self, head: &str, snippet: Snippet<'a>) -> Result<(), Error> {
        snippet.check_contained(Grammar::Statements)?;
        self.text.wrap(&format!("\n{head}\n{{"), snippet, ";}\n}\n");
        self.functions.push((snippet, self.text.source.len()));
        Ok(())
    }

    /// The input, the operator and the neutral value.
    fn monoid(&mut self, conversion: &str, snippets: [Snippet<'a>; 3]) -> Result<(), Error> {
        let heads = [
            INPUT,
            // pyopencl's operators test this to restart a segment, which happens here without them.
            "fn wycl_combine(a: wycl_Item, b: wycl_Item) -> wycl_Item { const across_seg_boundary = false;",
            "fn wycl_neutral() -> wycl_Item {",
        ];
        (heads.into_iter().zip(snippets))
            .try_for_each(|(head, snippet)| self.returning(head, conversion, snippet, ""))
    }

    /// Stores the members of an item in a new array, and returns the type and length of that.
    fn finish(&mut self, members: &[Member]) -> (DType, usize) {
        let scalar = members[0].scalar;
        let is_uniform = members.iter().all(|member| member.scalar == scalar);
        let dtype = DType::ALL
            .iter()
            .copied()
            .find(|dtype| is_uniform && dtype.name() == scalar);
        let element = element_type_name(dtype.unwrap_or(DType::U32));
        let values = members
            .iter()
            .flat_map(|Member { path, scalar }| match (dtype, *scalar) {
                (Some(_), _) => vec![format!(
                    "{}(item{path})",
                    seen_as(element).unwrap_or(element)
                )],
                (_, "f16" | "f32") => vec![format!("bitcast<u32>(f32(item{path}))")],
                (_, wide) if words_of(wide) == 2 => [0, 32]
                    .map(|shift| format!("u32(bitcast<u64>(item{path}) >> {shift})"))
                    .into(),
                _ => vec![format!("u32(item{path})")],
            });
        let stores =
            (values.enumerate()).map(|(index, value)| format!("wycl_result[{index}] = {value};\n"));
        let stores: Vec<_> = stores.collect();
        self.add_array("wycl_result", element);
        self.text.push(&format!(
            "fn wycl_finish(item: wycl_Item) {{\n{}}}\n",
            stores.concat()
        ));
        (dtype.unwrap_or(DType::U32), stores.len())
    }

    /// A sum of ones for the elements to keep, which gives each its place.
    fn select(&mut self, selection: Selection, dtype: DType, test: &'a str) -> Result<(), Error> {
        let element = element_type_name(dtype);
        self.add_array("wycl_kept", element);
        let mut rest = "";
        if selection == Selection::Both {
            self.add_array("wycl_rest", element);
            rest = "else { wycl_rest[i - item] = ary[i]; }";
        }
        self.add_array("wycl_count", "i32");
        self.text.push(&format!(
            "fn wycl_combine(a: u32, b: u32) -> u32 {{ return a + b; }}
             fn wycl_neutral() -> u32 {{ return 0; }}
             {OUTPUT}
                 if item != prev_item {{ wycl_kept[prev_item] = ary[i]; }} {rest}
                 if i == N - 1 {{ wycl_count[0] = i32(item); }}
             }}"
        ));
        let predicate = Snippet::new("predicate", test);
        match selection {
            Selection::Passing | Selection::Both => {
                self.returning(INPUT, "u32(bool", predicate, ")")
            }
            Selection::Failing => self.returning(INPUT, "u32(!bool", predicate, ")"),
            Selection::Changes => {
                let head = format!("{INPUT} let a = ary[i - 1]; let b = ary[i];");
                self.returning(
                    &head,
                    "u32(i == 0 || !all",
                    Snippet::new("is_equal_expr", test),
                    ")",
                )
            }
        }
    }
}

const INPUT: &str = "fn wycl_input(i: u32) -> wycl_Item {";
const OUTPUT: &str =
    "fn wycl_output(i: u32, item: wycl_Item, prev_item: wycl_Item, last_item: wycl_Item) {";

fn placeholder(number: usize) -> String {
    format!("@group({PLACEHOLDER_GROUP}) @binding({number}) var<storage, read_write> ")
}

/// The WGSL type of elements that are declared as `element`, if it is another.
fn seen_as(element: &str) -> Option<&'static str> {
    let packed = (element == PACKED_BYTES).then_some("u32");
    packed.or(widened(element).map(|(_, wgsl)| wgsl))
}

/// Checks the snippets, and works out what they do. Call it on a large stack.
pub(super) fn check(definition: &Definition, digest: u128) -> Result<Snippets, Error> {
    let algorithm = &definition.algorithm;
    let (name, pattern, dtype, taken): (_, _, _, &[_]) = match algorithm {
        Algorithm::Elementwise { .. } => ("Elementwise", Pattern::Elementwise, "u32", &["i", "N"]),
        Algorithm::Reduction { dtype, .. } => ("Reduction", Pattern::Reduction, dtype, &["i", "N"]),
        Algorithm::Scan { dtype, .. } => (
            "GenericScan",
            Pattern::Scan,
            dtype,
            &["i", "N", "item", "prev_item", "last_item"],
        ),
        Algorithm::Select { selection, .. } => match selection {
            Selection::Passing => ("copy_if", Pattern::Scan, "u32", &["i", "N", "ary"]),
            Selection::Failing => ("remove_if", Pattern::Scan, "u32", &["i", "N", "ary"]),
            Selection::Both => ("partition", Pattern::Scan, "u32", &["i", "N", "ary"]),
            Selection::Changes => ("unique", Pattern::Scan, "u32", &["i", "N", "ary", "a", "b"]),
        },
    };
    let is_selection = matches!(algorithm, Algorithm::Select { .. });
    let list = Snippet::new(
        if is_selection {
            "extra_args"
        } else {
            "arguments"
        },
        &definition.arguments,
    );
    let (dtype, preamble) = (
        Snippet::new("dtype", dtype),
        Snippet::new("preamble", &definition.preamble),
    );
    dtype.check_contained(Grammar::Expression)?;
    preamble.check_contained(Grammar::Statements)?;

    let mut composer = Composer {
        text: Text::default(),
        declared: Vec::new(),
        preamble,
        functions: Vec::new(),
    };
    composer.text.push(DIRECTIVES);
    composer
        .text
        .wrap("var<private> N: u32;\nalias wycl_Item = ", dtype, ";");
    // These make naga check the type, and let us find it.
    composer.text.wrap_part(
        "fn wycl_sample() -> wycl_Item { return wycl_Item(); }",
        dtype,
        0..0,
        "",
    );
    for declaration in arguments::parse(list, taken)? {
        composer.declare(list, declaration);
    }
    let declared = composer.declared.len();
    if let Algorithm::Select { dtype, .. } = algorithm {
        composer.add_array("ary", element_type_name(*dtype));
    }

    let (types, _) = composer.check()?;
    let sample = types
        .module
        .functions
        .iter()
        .find(|(_, f)| f.name.as_deref() == Some("wycl_sample"));
    let item = sample
        .and_then(|(_, function)| function.result.as_ref())
        .expect("it is declared above")
        .ty;
    let bytes = types.module.types[item].inner.size(types.module.to_ctx());
    if bytes > limits::REDUCTION_BYTES {
        let message = format!(
            "an item has {bytes} bytes, more than the limit of {}",
            limits::REDUCTION_BYTES
        );
        return Err(dtype.error(0..dtype.text.len(), message));
    }
    let members = members_of(&types.module, item);
    let conversion = match types.module.types[item].inner {
        TypeInner::Scalar(_) | TypeInner::Vector { .. } => "wycl_Item",
        _ => "",
    };

    let mut result = (DType::U32, None);
    match algorithm {
        Algorithm::Elementwise { operation } => {
            let is_taken = names::declarations(&types.source)
                .iter()
                .any(|name| name.text == "n");
            let head = format!(
                "fn wycl_output(i: u32) {{ {}",
                if is_taken { "" } else { "let n = N;" }
            );
            composer.doing(&head, Snippet::new("operation", operation))?;
        }
        Algorithm::Reduction {
            map_expr,
            reduce_expr,
            neutral,
            ..
        } => {
            let snippets = [
                ("map_expr", map_expr),
                ("reduce_expr", reduce_expr),
                ("neutral", neutral),
            ];
            composer.monoid(
                conversion,
                snippets.map(|(name, text)| Snippet::new(name, text)),
            )?;
            let (dtype, len) = composer.finish(&members);
            result = (dtype, Some(len).filter(|_| !members[0].path.is_empty()));
        }
        Algorithm::Scan {
            input_expr,
            scan_expr,
            neutral,
            output_statement,
            is_segment_start_expr,
            ..
        } => {
            let snippets = [
                ("input_expr", input_expr),
                ("scan_expr", scan_expr),
                ("neutral", neutral),
            ];
            composer.monoid(
                conversion,
                snippets.map(|(name, text)| Snippet::new(name, text)),
            )?;
            if let Some(text) = is_segment_start_expr {
                let head = "fn wycl_starts(i: u32, a: wycl_Item) -> bool {";
                composer.returning(
                    head,
                    "bool",
                    Snippet::new("is_segment_start_expr", text),
                    "",
                )?;
            }
            composer.doing(OUTPUT, Snippet::new("output_statement", output_statement))?;
        }
        Algorithm::Select {
            selection,
            dtype,
            test,
        } => composer.select(*selection, *dtype, test)?,
    }

    let (checked, text) = composer.check()?;
    let mut usage = Usage::new(&checked, &composer.declared).map_err(|error| text.blame(error))?;
    if is_selection {
        // Its outputs are unspecified past the count, which is as good as written.
        (usage.arrays.iter_mut()).for_each(|array| array.is_always_written = array.is_written);
    }
    let outline = Outline {
        name,
        pattern,
        arrays: usage.arrays,
        values: usage.values,
        members: if pattern == Pattern::Elementwise {
            Vec::new()
        } else {
            members
        },
        is_segmented: usage.is_segmented,
        uses_last_item: matches!(algorithm, Algorithm::Scan { output_statement, .. }
            if tokens(output_statement).any(|token| token.text == "last_item")),
        has_loops: usage.has_loops,
        weights: usage.weights,
    };
    Ok(Snippets {
        may_loop_long: usage.has_loops && !names::vouches_for_loops(preamble.text),
        parameters: usage.parameters,
        declared,
        outline,
        result,
        aspects: usage.aspects,
        source: names::prefixed(&text.source[DIRECTIVES.len()..]),
        digest,
        programs: Cache::new(),
    })
}
