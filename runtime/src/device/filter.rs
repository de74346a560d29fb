//! The two little languages that name devices.

use super::Backend;
use crate::error::{Result, ensure, error};

fn backend_named(name: &str) -> Option<Backend> {
    Backend::ALL
        .iter()
        .copied()
        .find(|backend| backend.name() == name)
}

/// Whether the type called `name` is that of GPUs.
fn type_named(name: &str) -> Option<bool> {
    match name {
        "gpu" => Some(true),
        "cpu" => Some(false),
        _ => None,
    }
}

fn backend_names() -> String {
    Backend::ALL
        .iter()
        .map(|backend| backend.name())
        .collect::<Vec<_>>()
        .join(", ")
}

/// A backend, a type and an index, each optional.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Filter {
    pub backend: Option<Backend>,
    pub is_gpu: Option<bool>,
    pub index: Option<usize>,
}

impl Filter {
    /// Reads `backend:type:index`, with alternatives after commas.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let malformed = |term: &str| {
            error!(
                Invalid,
                "{term:?} is no device filter; write backend:type:index, each part optional, \
                 where backend is one of {} and type is gpu or cpu",
                backend_names()
            )
        };
        (text.to_ascii_lowercase().split(','))
            .map(|term| Self::parse(term).ok_or_else(|| malformed(term)))
            .collect()
    }

    fn parse(term: &str) -> Option<Self> {
        let mut parts = term
            .split(':')
            .map(str::trim)
            .filter(|part| !part.is_empty())
            .peekable();
        parts.peek()?;
        fn take<'a, T>(
            parts: &mut std::iter::Peekable<impl Iterator<Item = &'a str>>,
            read: impl Fn(&str) -> Option<T>,
        ) -> Option<T> {
            let part = parts.next_if(|&part| part == "*" || read(part).is_some())?;
            read(part)
        }
        let filter = Self {
            backend: take(&mut parts, backend_named),
            is_gpu: take(&mut parts, type_named),
            index: take(&mut parts, |part| part.parse().ok()),
        };
        parts.next().is_none().then_some(filter)
    }

    pub fn takes_backend(&self, backend: Backend) -> bool {
        self.backend.is_none_or(|wanted| wanted == backend)
            && !(backend == Backend::Host && self.is_gpu == Some(true))
    }

    pub fn takes_type(&self, is_gpu: bool) -> bool {
        self.is_gpu.is_none_or(|wanted| wanted == is_gpu)
    }
}

/// Which devices the process can see at all.
#[derive(Debug, Default)]
pub(super) struct Visibility {
    /// Empty means all.
    shown: Vec<Filter>,
    hidden: Vec<Filter>,
}

impl Visibility {
    /// Reads `backend:devices` terms joined by `;`. A term that starts with `!` hides.
    pub fn parse(text: &str) -> Result<Self> {
        let mut visibility = Self::default();
        for term in text
            .to_ascii_lowercase()
            .split(';')
            .map(str::trim)
            .filter(|term| !term.is_empty())
        {
            let (list, term) = match term.strip_prefix('!') {
                Some(term) => (&mut visibility.hidden, term),
                None => (&mut visibility.shown, term),
            };
            let Some((name, devices)) = term
                .split_once(':')
                .filter(|(_, devices)| !devices.contains(':'))
            else {
                // Whatever selects a device in a program may be pasted here.
                let filter = Filter::parse(term)
                    .filter(|filter| filter.index.is_none() || filter.backend.is_some());
                list.push(filter.ok_or_else(|| {
                    error!(
                        Invalid,
                        "{term:?} is not of the form backend:devices, as in vulkan:0,2"
                    )
                })?);
                continue;
            };
            let backend = backend_named(name.trim());
            ensure!(
                backend.is_some() || name.trim() == "*",
                Invalid,
                "{name:?} is not * or one of {}",
                backend_names()
            );
            for device in devices.split(',').map(str::trim) {
                let (is_gpu, index) = (type_named(device), device.parse().ok());
                let is_known = is_gpu.is_some() || index.is_some() || device == "*";
                ensure!(
                    is_known,
                    Invalid,
                    "{device:?} is not *, gpu, cpu or an index"
                );
                list.push(Filter {
                    backend,
                    is_gpu,
                    index,
                });
            }
        }
        Ok(visibility)
    }

    /// False if the backend's driver need not even be loaded.
    pub fn may_show(&self, backend: Backend) -> bool {
        let hides_all = |filter: &Filter| {
            filter.takes_backend(backend) && filter.is_gpu.is_none() && filter.index.is_none()
        };
        (self.shown.is_empty()
            || self
                .shown
                .iter()
                .any(|filter| filter.takes_backend(backend)))
            && !self.hidden.iter().any(hides_all)
    }

    /// False if it asks for CPU devices or for devices by number, so that getting no GPU is no news.
    pub fn wants_any_gpu(&self) -> bool {
        let is_open = |filter: &Filter| filter.takes_type(true) && filter.index.is_none();
        let shows_gpus = |filter: &Filter| is_open(filter) && filter.backend != Some(Backend::Host);
        let hides_gpus = |filter: &Filter| is_open(filter) && filter.backend.is_none();
        (self.shown.is_empty() || self.shown.iter().any(shows_gpus))
            && !self.hidden.iter().any(hides_gpus)
    }

    /// `index` counts the backend's devices; `index_in_type` only those of the same type.
    pub fn shows(
        &self,
        backend: Backend,
        is_gpu: bool,
        index: usize,
        index_in_type: usize,
    ) -> bool {
        let matches = |filter: &Filter| {
            let index = if filter.is_gpu.is_some() {
                index_in_type
            } else {
                index
            };
            filter.takes_backend(backend)
                && filter.takes_type(is_gpu)
                && filter.index.is_none_or(|wanted| wanted == index)
        };
        (self.shown.is_empty() || self.shown.iter().any(matches))
            && !self.hidden.iter().any(matches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `text` leaves of three GPUs and a software driver on Vulkan, and a GPU on DX12.
    fn shown(text: &str) -> String {
        let visibility = Visibility::parse(text).unwrap();
        let devices = [
            ('a', Backend::Vulkan, true, 0, 0),
            ('b', Backend::Vulkan, true, 1, 1),
            ('c', Backend::Vulkan, true, 2, 2),
            ('s', Backend::Vulkan, false, 3, 0),
            ('x', Backend::Dx12, true, 0, 0),
        ];
        let shown = devices
            .into_iter()
            .filter(|&(_, backend, is_gpu, index, in_type)| {
                visibility.may_show(backend) && visibility.shows(backend, is_gpu, index, in_type)
            });
        shown.map(|device| device.0).collect()
    }

    #[test]
    fn a_selector_picks_among_several_cards() {
        assert_eq!(shown("vulkan:0,2"), "ac");
        assert_eq!(shown("*:gpu;!dx12:*"), "abc");
        assert_eq!(shown("!vulkan:1;!*:cpu"), "acx");
        assert_eq!(shown("!vulkan:gpu;vulkan:0,3"), "s");
        assert_eq!(shown("vulkan:cpu:0;DX12"), "sx");
        assert_eq!(shown("*:0"), "ax");
    }
}
