//! Blurs a PNG with a box filter, by way of a summed-area table: two scans and a WGSL kernel in one
//! graph, which is replayed for each channel. The result is compared with the host's.
//!
//! `cargo run --release --example blur -- INPUT.png OUTPUT.png [RADIUS]`

use std::borrow::Cow;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Cursor, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use wycl::{Buffer, Device, Kernel, Queue, Scan, ScanOp, Tensor};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: blur INPUT.png OUTPUT.png [RADIUS]

Replaces each pixel by the mean of those within RADIUS pixels along both axes (default: 8).";

/// A few bytes of header can claim any size.
const MAX_PIXELS: u64 = 1 << 28;

// The table wraps on a large image, but so do the subtractions: only a box's own sum has to fit.
const BOX_MEAN: &str = "
    @group(0) @binding(0) var<storage> table: array<u32>;
    @group(0) @binding(1) var<storage, read_write> mean: array<u32>;
    @group(0) @binding(2) var<uniform> size: vec2u;
    @group(0) @binding(3) var<uniform> radius: u32;

    fn sum_before(x: u32, y: u32) -> u32 {
        if x == 0 || y == 0 { return 0; }
        return table[(y - 1) * size.x + x - 1];
    }

    @compute @workgroup_size(32, 8)
    fn box_mean(@builtin(global_invocation_id) id: vec3u) {
        let start = id.xy - min(id.xy, vec2(radius));
        let end = min(id.xy + radius + 1, size);
        let sum = sum_before(end.x, end.y) - sum_before(start.x, end.y)
            - sum_before(end.x, start.y) + sum_before(start.x, start.y);
        let count = (end.x - start.x) * (end.y - start.y);
        mean[id.y * size.x + id.x] = sum / count + u32(sum % count * 2 >= count);
    }";

/// One channel of an image, row by row.
type Plane = Vec<u32>;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    match run(&arguments) {
        Ok(report) => {
            // The image is written, whether anyone reads this or not.
            let _ = writeln!(io::stdout(), "{report}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            let _ = writeln!(io::stderr(), "blur: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[OsString]) -> Result<String> {
    if arguments
        .iter()
        .any(|word| word == "--help" || word == "-h")
    {
        return Ok(USAGE.into());
    }
    let (input, output, radius) = match arguments {
        [input, output] => (Path::new(input), Path::new(output), 8),
        [input, output, radius] => (Path::new(input), Path::new(output), parse_radius(radius)?),
        _ => return Err(format!("expected two files and perhaps a radius\n{USAGE}").into()),
    };
    let cannot_write = |cause| format!("cannot write {}: {cause}", output.display());
    let mut image =
        Image::read(input).map_err(|cause| format!("cannot read {}: {cause}", input.display()))?;
    let target = resolve_output(input, output).map_err(cannot_write)?;
    let (width, height) = image.info.size();
    let radius = radius.min(width.max(height));
    image.check_radius(radius)?;

    let device = Device::select_default()?;
    let mut planes = image.planes();
    let [on_device, on_host] = blur(&device, &mut planes, width, height, radius)?;
    image.set_planes(&planes);
    replace(&target, &image.encode()?).map_err(|cause| cannot_write(cause.into()))?;
    let channels = planes.len();
    Ok(format!(
        "device  {device}\n\
         image   {width} x {height}, {channels} channel(s), radius {radius}\n\
         blur    {on_device:.2?} with transfers; a plain loop on the host took {on_host:.2?}\n\
         result  matches the host, written to {}",
        output.display()
    ))
}

fn parse_radius(text: &OsString) -> Result<u32> {
    let radius = text.to_str().and_then(|text| text.trim().parse().ok());
    radius
        .ok_or_else(|| format!("the radius must be a whole number of pixels, not {text:?}").into())
}

/// Blurs each plane in place. Returns the time on the device and the time of the host's check.
fn blur(
    device: &Device,
    planes: &mut [Plane],
    width: u32,
    height: u32,
    radius: u32,
) -> Result<[Duration; 2]> {
    let queue = Queue::new(device)?;
    let shape = [height as usize, width as usize];
    let pixels = Buffer::<u32>::new(shape)?;
    let box_mean = Kernel::new(BOX_MEAN)?;
    let graph = queue.record(|| {
        let table = Tensor::from_buffer(&queue, &pixels)?
            .scan(Scan::inclusive(ScanOp::Sum).axis(1))?
            .scan(Scan::inclusive(ScanOp::Sum).axis(0))?;
        let arguments = (table.read(), pixels.write(), [width, height], radius);
        queue.parallel_for(shape, &box_mean, arguments).map(drop)
    })?;

    let [mut on_device, mut on_host] = [Duration::ZERO; 2];
    for (channel, plane) in planes.iter_mut().enumerate() {
        let start = Instant::now();
        queue.copy_from_host(plane, pixels.write())?;
        queue.replay(&graph)?;
        let found = pixels.host_read()?;
        on_device += start.elapsed();

        let start = Instant::now();
        *plane = blur_on_host(plane, width as usize, radius as usize);
        on_host += start.elapsed();
        if let Some(at) = found.iter().zip(&*plane).position(|(a, b)| a != b) {
            let (found, expected) = (found[at], plane[at]);
            let place = format!("pixel {at} of channel {channel}");
            return Err(format!("{device} gave {found} for {place}, the host {expected}").into());
        }
        plane.copy_from_slice(&found);
    }
    Ok([on_device, on_host])
}

/// The same means by another method: a sliding window with 64-bit sums.
fn blur_on_host(plane: &[u32], width: usize, radius: usize) -> Plane {
    let height = plane.len() / width;
    let mut means = Vec::with_capacity(plane.len());
    let mut columns = vec![0u64; width];
    let mut rows = 0..0;
    for y in 0..height {
        let wanted = y.saturating_sub(radius)..height.min(y + radius + 1);
        for row in plane[rows.end * width..wanted.end * width].chunks(width) {
            (columns.iter_mut().zip(row)).for_each(|(sum, &value)| *sum += u64::from(value));
        }
        for row in plane[rows.start * width..wanted.start * width].chunks(width) {
            (columns.iter_mut().zip(row)).for_each(|(sum, &value)| *sum -= u64::from(value));
        }
        rows = wanted;
        let (mut sum, mut span) = (0, 0..0);
        for x in 0..width {
            let wanted = x.saturating_sub(radius)..width.min(x + radius + 1);
            sum += columns[span.end..wanted.end].iter().sum::<u64>();
            sum -= columns[span.start..wanted.start].iter().sum::<u64>();
            span = wanted;
            means.push(rounded_ratio(sum, (rows.len() * span.len()) as u64));
        }
    }
    means
}

fn rounded_ratio(numerator: u64, denominator: u64) -> u32 {
    ((numerator + denominator / 2) / denominator) as u32
}

/// Grey or RGB pixels, with or without alpha, of 8 or 16 bits a sample.
struct Image {
    info: png::Info<'static>,
    bytes: Vec<u8>,
}

impl Image {
    fn read(path: &Path) -> Result<Self> {
        let file = fs::read(path)?;
        if !file.starts_with(b"\x89PNG") {
            return Err("it is not a PNG file".into());
        }
        let damaged = |cause| format!("the PNG is damaged or cut short ({cause})");
        let mut decoder = png::Decoder::new(Cursor::new(file));
        let (width, height) = decoder.read_header_info().map_err(damaged)?.size();
        if u64::from(width) * u64::from(height) > MAX_PIXELS {
            return Err(format!("{width} x {height} is more than {MAX_PIXELS} pixels").into());
        }
        // Palettes, transparent colours and depths below 8 bits become plain samples.
        decoder.set_transformations(png::Transformations::EXPAND);
        let mut reader = decoder.read_info().map_err(damaged)?;
        let mut bytes = vec![0; reader.output_buffer_size().ok_or("it is too large")?];
        reader.next_frame(&mut bytes).map_err(damaged)?;

        let source = reader.info();
        if source.is_animated() {
            let _ = writeln!(
                io::stderr(),
                "blur: only the still image of this animation is used"
            );
        }
        let mut info = png::Info::with_size(width, height);
        (info.color_type, info.bit_depth) = reader.output_color_type();
        // These decide the colours, the size and the orientation in which a viewer shows it.
        let owned = |bytes: &[u8]| Cow::Owned(bytes.to_vec());
        info.icc_profile = source.icc_profile.as_deref().map(owned);
        info.exif_metadata = source.exif_metadata.as_deref().map(owned);
        (info.srgb, info.pixel_dims) = (source.srgb, source.pixel_dims);
        (info.source_gamma, info.source_chromaticities) = (source.gamma(), source.chromaticities());
        Ok(Self { info, bytes })
    }

    fn encode(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        let mut writer = png::Encoder::with_info(&mut file, self.info.clone())?.write_header()?;
        writer.write_image_data(&self.bytes)?;
        writer.finish()?;
        Ok(file)
    }

    fn has_alpha(&self) -> bool {
        self.info.color_type.samples().is_multiple_of(2)
    }

    fn sample_bytes(&self) -> usize {
        self.info.bit_depth as usize / 8
    }

    /// The largest sample, and the largest value in a plane.
    fn peaks(&self) -> (u64, u64) {
        match (self.sample_bytes(), self.has_alpha()) {
            (1, false) => (255, 255),
            (1, true) => (255, 255 * 255),
            _ => (65535, 65535),
        }
    }

    fn check_radius(&self, radius: u32) -> Result<()> {
        let fits = |radius: u32| {
            let side = |size: u32| u64::from(size.min(2 * radius + 1));
            side(self.info.width) * side(self.info.height) * self.peaks().1 <= u32::MAX.into()
        };
        if fits(radius) {
            return Ok(());
        }
        let most = (0..radius).take_while(|&radius| fits(radius)).count() - 1;
        Err(format!("the radius can be at most {most} for this image, or sums pass 32 bits").into())
    }

    /// Colours are weighted by alpha, so that those of invisible pixels do not bleed.
    fn planes(&self) -> Vec<Plane> {
        let (full, peak) = self.peaks();
        let (channels, size) = (self.info.color_type.samples(), self.sample_bytes());
        let sample = |pixel: &[u8], channel: usize| {
            let bytes = &pixel[channel * size..][..size];
            (bytes.iter()).fold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        let value = |pixel: &[u8], channel| match self.has_alpha() {
            true if channel + 1 < channels => {
                let weighted = sample(pixel, channel) * sample(pixel, channels - 1);
                rounded_ratio(weighted * peak, full * full)
            }
            _ => (sample(pixel, channel) * (peak / full)) as u32,
        };
        let pixels = || self.bytes.chunks(channels * size);
        (0..channels)
            .map(|channel| pixels().map(|pixel| value(pixel, channel)).collect())
            .collect()
    }

    fn set_planes(&mut self, planes: &[Plane]) {
        let ((full, peak), size) = (self.peaks(), self.sample_bytes());
        let alpha = planes.last().filter(|_| self.has_alpha());
        for (index, pixel) in self.bytes.chunks_mut(planes.len() * size).enumerate() {
            for (channel, bytes) in pixel.chunks_mut(size).enumerate() {
                let weight = match alpha {
                    Some(alpha) if channel + 1 < planes.len() => alpha[index].max(1).into(),
                    _ => peak,
                };
                let sample = rounded_ratio(u64::from(planes[channel][index]) * full, weight);
                bytes.copy_from_slice(&sample.to_be_bytes()[4 - size..]);
            }
        }
    }
}

/// The file behind `output`, if it may be replaced.
fn resolve_output(input: &Path, output: &Path) -> Result<PathBuf> {
    let Ok(target) = output.canonicalize() else {
        return Ok(output.into());
    };
    let metadata = target.metadata()?;
    if input.canonicalize().is_ok_and(|input| input == target) {
        Err("it is the input; name another file".into())
    } else if !metadata.is_file() {
        Err("it is not a regular file".into())
    } else if metadata.permissions().readonly() {
        Err("it is read-only".into())
    } else {
        Ok(target)
    }
}

/// Writes beside `target` and renames, so that a failure leaves an older file as it was.
fn replace(target: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = target.with_file_name(format!(".blur-{}.tmp", std::process::id()));
    let mut file = File::create_new(&draft)?;
    let permissions = target.metadata().map(|old| old.permissions());
    let written = (permissions.map_or(Ok(()), |old| file.set_permissions(old)))
        .and_then(|()| file.write_all(contents))
        .and_then(|()| file.sync_all());
    drop(file);
    (written.and_then(|()| fs::rename(&draft, target)))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}
