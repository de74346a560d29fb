//! DOT export, as Graphviz reads it.

use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

use serde_json::Value;
use wycl::{Buffer, Device, ErrorCode, Graph, Result};

use super::affine;
use crate::support::{Outcome, Stop, assert_error};

crate::cases!(
    graph_16_equal_graphs_give_equal_text,
    graph_16_graphviz_draws_every_node_edge_and_name,
);

fn sample(device: &Device) -> Result<Graph> {
    let (graph, x, y) = (
        Graph::new(device)?,
        Buffer::<u32>::new(4)?,
        Buffer::<u32>::new(2)?,
    );
    graph.add(|group| {
        group.set_name("clear");
        group.fill(x.write(), 0)
    })?;
    graph.add(affine(x.read_write(), 2, 0xab))?;
    graph.add(|group| group.copy(x.read().range(1, 2)?, y.write()))?;
    Ok(graph)
}

fn graph_16_equal_graphs_give_equal_text(device: &Device) -> Outcome {
    let graph = sample(device)?;
    let (brief, verbose) = (graph.to_dot(false)?, graph.to_dot(true)?);
    assert_eq!(sample(device)?.to_dot(false)?, brief);
    assert_eq!(sample(device)?.to_dot(true)?, verbose);
    for always in ["0: Fill\\nclear", "1: Kernel\\naffine", "n1 -> n2"] {
        assert!(
            brief.contains(always) && verbose.contains(always),
            "{brief}"
        );
    }
    for detail in [
        "argument 2: u32 [ab, ",
        "reads buffer 0, bytes 4..12",
        "writes buffer 1, bytes 0..8",
    ] {
        assert!(
            verbose.contains(detail) && !brief.contains(detail),
            "{verbose}"
        );
    }
    let name = format!("wycl {} {}.dot", std::process::id(), fastrand::u64(..));
    let path = std::env::temp_dir().join(name);
    graph.write_dot(&path, true)?;
    let (written, under_a_file) = (
        std::fs::read_to_string(&path),
        graph.write_dot(path.join("x"), true),
    );
    std::fs::remove_file(&path)?;
    assert_eq!(written?, verbose);
    assert_error(under_a_file, ErrorCode::Runtime, &["cannot write", ".dot"]);
    Ok(())
}

/// The drawing that Graphviz makes of `text`.
fn draw(text: &str) -> Result<Value, Stop> {
    let mut dot = Command::new("dot");
    dot.arg("-Tjson")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut dot = match dot.spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound && std::env::var_os("CI").is_none() => {
            return Err(Stop::Skip("no Graphviz".into()));
        }
        started => started?,
    };
    (dot.stdin.take().expect("it is piped")).write_all(text.as_bytes())?;
    let output = dot.wait_with_output()?;
    assert!(output.status.success(), "{text}");
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn graph_16_graphviz_draws_every_node_edge_and_name(device: &Device) -> Outcome {
    let long = ["a&\"\\é".repeat(10), String::from("\n")]
        .concat()
        .repeat(400);
    let names = [
        "\"]; n0 -> n0; n9 [label=\"",
        "ends in \\",
        "\\N \\G \\l \\n \\\\ \\\"",
        "<b>&amp; &#65; &lt;</b> {a|b} // /* #",
        "größe 行列\nsecond line",
        long.trim_end(),
        &"w".repeat(20_000),
        "a\0b\rc\u{1b}",
    ];
    let graph = sample(device)?;
    for name in names {
        graph.add(|group| {
            group.set_name(name);
            group.depends_on_all_leaves();
            Ok(())
        })?;
    }
    for verbose in [false, true] {
        let drawing = draw(&graph.to_dot(verbose)?)?;
        let lines = |node: &Value| {
            let lines = items(&node["_ldraw_"]).filter_map(|stroke| stroke["text"].as_str());
            lines.collect::<String>()
        };
        let labels: Vec<_> = items(&drawing["objects"]).map(lines).collect();
        assert_eq!(labels.len(), 3 + names.len());
        for (index, name) in (3..).zip(names) {
            let name = name.replace('\n', "").replace(char::is_control, "\u{fffd}");
            assert_eq!(labels[index], format!("{index}: Empty{name}"));
        }
        let ends = |edge: &Value| (edge["tail"].as_u64(), edge["head"].as_u64());
        let chain = (1..labels.len() as u64).map(|head| (Some(head - 1), Some(head)));
        assert!(items(&drawing["edges"]).map(ends).eq(chain));
    }
    Ok(())
}
