//! Snippets in each of their frames translate for every API.

use wycl_shaders::snippets::Call;
use wycl_shaders::{Aspect, Extent, Memory, Planner, Target, View};
use wycl_wgsl::snippets::{Algorithm, Definition, Run, Snippets};

use crate::translation::translate;

const ARGUMENTS: &str = "x: array<f32>, bytes: array<u8>, halves: array<f16>, pairs: array<Pair>,
                         bins: array<atomic<u32>>, scale: f32";
const INPUT: &str = "Pair(scale * x[i] + halves[i + 1], vec2(bytes[i]))";
const OPERATOR: &str = "Pair(a.sum + b.sum, max(a.most, b.most))";
const OUTPUT: &str = "x[i] = 1; pairs[i].most[i] = 2; halves[i * 2] = 3; atomicAdd(&bins[i], 4);";

fn scan(output: &str) -> Algorithm {
    Algorithm::Scan {
        dtype: "Pair".into(),
        input_expr: INPUT.into(),
        scan_expr: OPERATOR.into(),
        neutral: "Pair()".into(),
        output_statement: output.into(),
        is_segment_start_expr: Some("a.sum < 0".into()),
    }
}

#[test]
fn every_frame_translates_for_every_api() {
    let with_subgroups = Target {
        aspects: [Aspect::Subgroups].into_iter().collect(),
        ..Target::baseline()
    };
    let reduction = Algorithm::Reduction {
        dtype: "Pair".into(),
        map_expr: INPUT.into(),
        reduce_expr: OPERATOR.into(),
        neutral: "Pair()".into(),
    };
    let operation = format!("bytes[i] += 1; {OUTPUT}");
    // With the number of frames that each needs.
    for (algorithm, frames) in [
        (Algorithm::Elementwise { operation }, 1),
        (reduction, 2),
        (scan("pairs[i] = prev_item;"), 1),
        (scan(&format!("{OUTPUT} bytes[i] = last_item.most.x;")), 3),
    ] {
        let definition = Definition {
            algorithm,
            arguments: ARGUMENTS.into(),
            preamble: "struct Pair { sum: f32, most: vec2u }".into(),
        };
        let snippets = Snippets::new(&definition).unwrap();
        let views = (0..).map(|index| View::contiguous(Memory::Operand(index), 0, 4, &[1 << 20]));
        let call = Call {
            len: 1 << 18,
            arrays: views.take(snippets.outline().arrays.len()).collect(),
            values: vec![0],
        };
        let operands = [Extent {
            len: 4 << 20,
            segment: 1 << 30,
        }; 6];
        let mut planner = Planner::new(&with_subgroups, &operands, 1 << 30);
        Run { snippets, call }.plan(&mut planner).unwrap();
        let custom = planner
            .plan
            .dispatches
            .iter()
            .filter_map(crate::support::program);
        assert_eq!(custom.count(), frames, "{definition:?}");
        assert_eq!(translate(&with_subgroups, &planner.plan), 3);
    }
}

#[test]
fn only_float_scans_give_up_the_single_pass_to_repeat_their_bits() {
    let target = Target {
        aspects: [Aspect::Subgroups].into_iter().collect(),
        deterministic: true,
        ..Target::baseline()
    };
    for (dtype, passes) in [("u32", 1), ("f32", 3), ("vec2f", 3)] {
        let definition = Definition {
            algorithm: Algorithm::Scan {
                dtype: dtype.into(),
                input_expr: "1".into(),
                scan_expr: "a + b".into(),
                neutral: "0".into(),
                output_statement: "out[i] = item;".into(),
                is_segment_start_expr: None,
            },
            arguments: format!("out: array<{dtype}>"),
            preamble: String::new(),
        };
        let snippets = Snippets::new(&definition).unwrap();
        let call = Call {
            len: 1 << 18,
            arrays: vec![View::contiguous(Memory::Operand(0), 0, 4, &[1 << 20])],
            values: vec![],
        };
        let operands = [Extent {
            len: 4 << 20,
            segment: 1 << 30,
        }];
        let mut planner = Planner::new(&target, &operands, 1 << 30);
        Run { snippets, call }.plan(&mut planner).unwrap();
        let custom = (planner.plan.dispatches.iter()).filter_map(crate::support::program);
        assert_eq!(custom.count(), passes, "{dtype}");
    }
}
