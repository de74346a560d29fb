//! A driver whose calls are requests to the server.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::de::DeserializeOwned;
use wycl_shaders::Extent;

use super::connection::{Answer, Connection};
use super::protocol::{AREA, Order, Request};
use crate::backend::card::Listing;
use crate::backend::driver::{
    Activity, Code, Driver, Gather, Opened, Pipeline, Step, Stream, lost,
};
use crate::backend::{Allocation, BackendKind, Batch, Profile, downcast};
use crate::error::Result;
use crate::region::Footprint;
use crate::sync::lock;

pub(in crate::backend) fn list(backend: BackendKind) -> Result<Vec<Listing>> {
    Ok(Connection::new()?.call(Request::List(backend))?.1)
}

pub(in crate::backend) fn open(listing: &Listing, profile: &Profile, limit: u64) -> Result<Opened> {
    let connection = Arc::new(Connection::new()?);
    connection.call::<()>(Request::Open(
        Box::new((listing.clone(), profile.clone())),
        limit,
    ))?;
    let driver = Proxy {
        connection: connection.clone(),
        downloading: Mutex::default(),
        activity: Mutex::default(),
    };
    Ok((Arc::new(driver), Box::new(ProxyStream(connection))))
}

/// An allocation or a pipeline of the server's.
struct Remote {
    number: u64,
    connection: Arc<Connection>,
}

impl Remote {
    fn make(connection: &Arc<Connection>, request: Request) -> Result<Arc<Self>> {
        let (number, ()) = connection.call(request)?;
        let connection = connection.clone();
        Ok(Arc::new(Self { number, connection }))
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        if self.connection.origin.is_here() {
            // A server that has failed holds nothing.
            let _ = (self.connection).post(Request::Ordered(Order::Release(self.number)));
        }
    }
}

fn number(remote: &Allocation) -> Result<u64> {
    downcast(remote).map(|remote: &Remote| remote.number)
}

struct Proxy {
    connection: Arc<Connection>,
    /// Held by the user of the download area.
    downloading: Mutex<()>,
    /// The last that the server told.
    activity: Mutex<Activity>,
}

impl Driver for Proxy {
    fn status(&self) -> Result<()> {
        self.connection.status()
    }

    fn lose(&self, reason: &str) {
        self.connection.fail(lost(reason));
    }

    fn activity(&self) -> Activity {
        let mut known = lock(&self.activity);
        *known = (self.connection.call(Request::Activity)).map_or(*known, |(_, now)| now);
        *known
    }

    fn compile(&self, code: Code) -> Result<Pipeline> {
        Ok(Remote::make(
            &self.connection,
            Request::Compile(Box::new(code)),
        )?)
    }

    fn read(
        &self,
        allocation: &Allocation,
        pieces: &[Footprint],
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<()> {
        let mut chunks = pieces
            .iter()
            .flat_map(|piece| piece.chunks(AREA))
            .peekable();
        while chunks.peek().is_some() {
            let mut len = 0;
            let load = std::iter::from_fn(|| {
                let chunk = chunks.next_if(|chunk| len + chunk.size() <= AREA)?;
                len += chunk.size();
                Some(chunk)
            });
            let load: Vec<_> = load.collect();
            let _downloading = lock(&self.downloading);
            (self.connection).call::<()>(Request::Read(number(allocation)?, load.clone()))?;
            // SAFETY: the area lies within the mapping, and the server writes it only on request.
            let mut packed = unsafe {
                let area = self.connection.memory.as_ptr().add(AREA as usize);
                std::slice::from_raw_parts(area, len as usize)
            };
            for run in load.into_iter().flat_map(Footprint::runs) {
                let bytes = packed.split_off(..(run.end - run.start) as usize);
                sink(run.start, bytes.expect("the runs add up to the length"));
            }
        }
        Ok(())
    }
}

struct ProxyStream(Arc<Connection>);

impl ProxyStream {
    fn call<T: DeserializeOwned>(&self, order: Order) -> Result<T> {
        Ok(self.0.call(Request::Ordered(order))?.1)
    }
}

impl Stream for ProxyStream {
    fn allocate(&mut self, extent: Extent) -> Result<Allocation> {
        Ok(Remote::make(
            &self.0,
            Request::Ordered(Order::Allocate(extent)),
        )?)
    }

    fn upload(&mut self, to: &Allocation, mut position: u64, mut bytes: Gather<'_>) -> Result<()> {
        while bytes.len() > 0 {
            let len = bytes.len().min(AREA);
            // SAFETY: the upload area is the stream's own, and the server reads it only on request.
            unsafe { bytes.take_into(self.0.memory.as_mut_ptr(), len) };
            self.call::<()>(Order::Upload(number(to)?, position, len))?;
            position += len;
        }
        Ok(())
    }

    fn dispatch(&mut self, step: &Step<'_>) -> Result<()> {
        let bindings = (step.bindings.iter())
            .map(|&(allocation, offset, size)| Ok((number(allocation)?, offset, size)));
        self.0.post(Request::Ordered(Order::Dispatch {
            pipeline: number(step.pipeline)?,
            bindings: bindings.collect::<Result<_>>()?,
            params: step.params.into(),
            groups: step.groups,
            cost: step.cost,
        }))
    }

    fn stamp(&mut self) -> Result<()> {
        self.call(Order::Stamp)
    }

    fn flush(&mut self) -> Result<Arc<dyn Batch>> {
        let (_, answer) = self.0.ask(Request::Ordered(Order::Flush))?;
        Ok(answer)
    }

    fn start(&mut self) -> Result<bool> {
        self.call(Order::Start)
    }

    fn drain(&mut self) -> Result<()> {
        self.call(Order::Drain)
    }

    fn trim(&mut self, limit: u64) -> Result<()> {
        self.call(Order::Trim(limit))
    }
}

impl Batch for Answer {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        Ok(Answer::wait::<Vec<u64>>(self, timeout)?.is_some())
    }

    fn stamps(&self) -> Result<Vec<u64>> {
        Ok(Answer::wait(self, Duration::ZERO)?.unwrap_or_default())
    }
}
