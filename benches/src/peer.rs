//! What wycl is compared with.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use wycl::{Device, Queue};

use crate::Result;
use crate::work::{Loaded, Work};

pub struct Peer {
    pub name: String,
    runner: Runner,
}

enum Runner {
    Python(Script),
    /// wycl's own CPU device, where there is no Python to be had.
    Host(Queue, Option<Loaded>),
}

struct Script {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Script {
    /// The script, and the name of the library that it found.
    fn start(python: &str, library: &str) -> Result<(Self, String)> {
        let mut child = Command::new(python)
            .args(["-c", include_str!("../peer.py"), library])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(child.stdout.take().ok_or("no pipe")?);
        let mut script = Self { child, answers };
        let name = script.answer()?;
        Ok((script, name))
    }

    fn answer(&mut self) -> Result<String> {
        let mut line = String::new();
        if self.answers.read_line(&mut line)? == 0 {
            let complaint = std::io::read_to_string(self.child.stderr.take().ok_or("no pipe")?)?;
            return Err(complaint
                .lines()
                .last()
                .unwrap_or("the script ended")
                .into());
        }
        Ok(line.trim().into())
    }

    fn ask(&mut self, request: &str) -> Result<String> {
        writeln!(self.child.stdin.as_mut().ok_or("no pipe")?, "{request}")?;
        self.answer()
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        // This closes its input first, which ends it.
        let _ = self.child.wait();
    }
}

impl Peer {
    /// torch on CUDA if `device` is a GPU and there is one, else NumPy, else wycl's CPU device.
    pub fn start(python: Option<&str>, device: &Device) -> Result<Self> {
        let is_named = python.is_some();
        let python = python.unwrap_or(if cfg!(windows) { "python" } else { "python3" });
        let libraries = if device.device_type().is_gpu() {
            &["cuda", "numpy"][..]
        } else {
            &["numpy"]
        };
        for library in libraries {
            match Script::start(python, library) {
                Ok((script, name)) => {
                    return Ok(Self {
                        name,
                        runner: Runner::Python(script),
                    });
                }
                Err(reason) if is_named && reason.is::<std::io::Error>() => {
                    return Err(format!("cannot run {python}: {reason}").into());
                }
                Err(reason) => eprintln!("no {library} peer: {reason}"),
            }
        }
        let host = Device::select("host")?;
        Ok(Self {
            name: host.name().into(),
            runner: Runner::Host(Queue::new(&host)?, None),
        })
    }

    pub fn load(&mut self, work: Work) -> Result<()> {
        match &mut self.runner {
            Runner::Python(script) => drop(script.ask(&format!("load {}", work.request()))?),
            Runner::Host(queue, loaded) => *loaded = Some(work.load(queue)?),
        }
        Ok(())
    }

    /// The seconds that the loaded work takes, `count` times.
    pub fn time(&mut self, count: usize) -> Result<Vec<f64>> {
        match &mut self.runner {
            Runner::Python(script) => Ok(script
                .ask(&format!("time {count}"))?
                .split(' ')
                .map(str::parse)
                .collect::<std::result::Result<_, _>>()?),
            Runner::Host(_, loaded) => loaded.as_ref().ok_or("no work is loaded")?.time(count),
        }
    }
}
