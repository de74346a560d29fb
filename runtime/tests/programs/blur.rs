//! The example `blur`, against means that are summed pixel by pixel.

use std::fs;

use png::{BitDepth, ColorType};

use super::*;

fn encode(size: (u32, u32), data: &[u8], set_up: impl FnOnce(&mut png::Info<'_>)) -> Vec<u8> {
    let mut info = png::Info::with_size(size.0, size.1);
    set_up(&mut info);
    let mut file = Vec::new();
    let mut encoder = png::Encoder::with_info(&mut file, info).unwrap();
    encoder.set_filter(png::Filter::NoFilter);
    let mut writer = encoder.write_header().unwrap();
    writer.write_image_data(data).unwrap();
    writer.finish().unwrap();
    file
}

fn plain(size: (u32, u32), color: ColorType, depth: BitDepth, data: &[u8]) -> Vec<u8> {
    encode(size, data, |info| {
        (info.color_type, info.bit_depth) = (color, depth)
    })
}

fn blur(folder: &Path, device: &str, arguments: &str) -> Ended {
    run((example("blur").args(arguments.split_whitespace()))
        .current_dir(folder)
        .env("WYCL_DEVICE_SELECTOR", device))
}

/// The header and the bytes of the blurred image.
fn blurred(folder: &Path, device: &str, file: &[u8], radius: u32) -> (png::Info<'static>, Vec<u8>) {
    fs::write(folder.join("in.png"), file).unwrap();
    blur(folder, device, &format!("in.png out.png {radius}")).passed();
    let file = std::io::Cursor::new(fs::read(folder.join("out.png")).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut bytes).unwrap();
    (reader.info().clone(), bytes)
}

fn noise(len: u32) -> Vec<u8> {
    let byte = |index: u32| (index.wrapping_mul(index).wrapping_mul(2_654_435_761) >> 24) as u8;
    (0..len).map(byte).collect()
}

fn samples(bytes: &[u8], depth: BitDepth) -> Vec<f64> {
    let sample = |bytes: &[u8]| {
        bytes
            .iter()
            .fold(0.0, |sum, &it| sum * 256.0 + f64::from(it))
    };
    bytes.chunks(depth as usize / 8).map(sample).collect()
}

#[test]
fn every_kind_of_pixel_is_the_mean_of_its_box() {
    use {BitDepth::*, ColorType::*};
    let folder = empty_folder("blur-means");
    let mut cases: Vec<_> = (filters().into_iter())
        .map(|device| (device, Rgba, Eight, (70, 19), 3))
        .collect();
    for color in [Grayscale, GrayscaleAlpha, Rgb, Rgba] {
        cases.extend([Eight, Sixteen].map(|depth| ("host".into(), color, depth, (33, 9), 2)));
    }
    for (size, radius) in [((1, 1), 8), ((1, 40), 1), ((9, 5), 0), ((9, 5), u32::MAX)] {
        cases.push(("host".into(), Rgb, Eight, size, radius));
    }
    for (device, color, depth, (width, height), radius) in cases {
        let channels = color.samples();
        let data = noise(width * height * channels as u32 * depth as u32 / 8);
        let file = plain((width, height), color, depth, &data);
        let (info, found) = blurred(&folder, &device, &file, radius);
        assert_eq!(
            (info.size(), info.color_type, info.bit_depth),
            ((width, height), color, depth)
        );
        let input = samples(&data, depth);
        for (index, found) in samples(&found, depth).into_iter().enumerate() {
            let (centre, channel) = ((index / channels) as u32, index % channels);
            let is_weighted = channels.is_multiple_of(2) && channel + 1 < channels;
            let (mut sum, mut weights) = (0.0, 0.0);
            for (at, pixel) in (0u32..).zip(input.chunks(channels)) {
                let across = (at % width).abs_diff(centre % width);
                if across.max((at / width).abs_diff(centre / width)) <= radius {
                    let weight = if is_weighted {
                        pixel[channels - 1]
                    } else {
                        1.0
                    };
                    (sum, weights) = (sum + weight * pixel[channel], weights + weight);
                }
            }
            // Weighted 16-bit colours are rounded to 16 bits on the way.
            let tolerance = match (is_weighted, depth) {
                (false, _) => 0.5,
                (true, Eight) => 0.55,
                (true, _) => 4.0,
            };
            let mean = sum / weights;
            assert!(
                (found - mean).abs() <= tolerance,
                "{device}, {color:?}, {depth:?}: sample {index} is {found}, not {mean}"
            );
        }
    }
}

#[test]
fn a_palette_is_expanded_and_invisible_colours_do_not_bleed() {
    let file = encode((3, 1), &[0b0100_0000], |info| {
        (info.color_type, info.bit_depth) = (ColorType::Indexed, BitDepth::One);
        info.palette = Some(vec![0, 255, 0, 200, 0, 30].into());
        info.trns = Some(vec![0, 255].into());
        info.source_gamma = Some(png::ScaledFloat::new(0.5));
    });
    let (info, found) = blurred(&empty_folder("blur-palette"), "host", &file, 1);
    assert_eq!(found, [200, 0, 30, 128, 200, 0, 30, 85, 200, 0, 30, 128]);
    assert_eq!(info.gamma(), Some(png::ScaledFloat::new(0.5)));
}

#[test]
fn an_interlaced_image_is_put_in_order() {
    // Adam7 stores the rows of a 1 x 3 image in the order 0, 2, 1.
    let file = encode((1, 3), &[10, 30, 20], |info| info.interlaced = true);
    let (_, found) = blurred(&empty_folder("blur-interlaced"), "host", &file, 1);
    assert_eq!(found, [15, 20, 25]);
}

#[test]
fn the_table_may_pass_32_bits_but_a_box_may_not() {
    let folder = empty_folder("blur-overflow");
    let white = vec![255; 300 * 300 * 2];
    let file = plain((300, 300), ColorType::Grayscale, BitDepth::Sixteen, &white);
    for device in filters() {
        assert!(blurred(&folder, &device, &file, 127).1 == white, "{device}");
    }
    blur(&folder, "host", "in.png out.png 128").failed(1, &["at most 127"]);
}

#[test]
fn a_failure_names_its_cause_and_changes_no_file() {
    let folder = empty_folder("blur-failures");
    let good = plain((40, 40), ColorType::Rgb, BitDepth::Eight, &noise(4800));
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    let mut vast = Vec::new();
    drop(png::Encoder::new(&mut vast, 1 << 30, 1 << 30).write_header());
    let files: [(&str, &[u8]); 7] = [
        ("good.png", &good),
        ("old.png", b"an earlier result"),
        ("empty.png", b""),
        ("jpeg.png", b"\xff\xd8\xff\xe0\0\x10JFIF"),
        ("short.png", &good[..good.len() / 2]),
        ("flipped.png", &flipped),
        ("vast.png", &vast),
    ];
    for (name, contents) in files {
        fs::write(folder.join(name), contents).unwrap();
    }
    for (arguments, words) in [
        ("", "usage"),
        ("good.png", "usage"),
        ("good.png old.png 1 2", "usage"),
        ("good.png old.png -1", "whole number"),
        ("good.png old.png 2.5", "whole number"),
        ("missing.png old.png", "cannot read missing.png"),
        ("empty.png old.png", "not a PNG"),
        ("jpeg.png old.png", "not a PNG"),
        ("short.png old.png", "damaged"),
        ("flipped.png old.png", "damaged"),
        ("vast.png old.png", "1073741824 x 1073741824"),
        ("good.png ./good.png", "it is the input"),
        ("good.png .", "not a regular file"),
        ("good.png missing/new.png", "cannot write missing/new.png"),
    ] {
        blur(&folder, "host", arguments).failed(1, &[words]);
    }
    blur(&folder, "host:7", "good.png old.png").failed(1, &["no device"]);
    for (name, contents) in files {
        assert!(fs::read(folder.join(name)).unwrap() == contents, "{name}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), files.len());
}
