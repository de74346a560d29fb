//! The order of devices, in which a card that several backends offer counts once.

use super::Backend;
use crate::backend::Description;

/// Sorts `devices`, the best first, and marks each GPU that a better backend offers too. Those
/// repeats go behind the other GPUs.
pub(super) fn rank<D>(devices: Vec<D>, describe: impl Fn(&D) -> &Description) -> Vec<(D, bool)> {
    let repeats = find_repeats(&devices.iter().map(&describe).collect::<Vec<_>>());
    let mut ranked: Vec<_> = devices.into_iter().zip(repeats).collect();
    ranked.sort_by_key(|(device, is_repeat)| {
        let Description {
            device_type,
            backend,
            ..
        } = *describe(device);
        (!device_type.is_gpu(), *is_repeat, device_type, backend)
    });
    ranked
}

/// No id of a card is common to all backends, and GL even reports another name. So each backend's
/// GPUs are paired with the cards known so far by name, and what is left by vendor.
fn find_repeats(devices: &[&Description]) -> Vec<bool> {
    let keys: [fn(&Description) -> &str; 2] = [|device| &device.name, |device| &device.vendor];
    let mut repeats = vec![false; devices.len()];
    let mut cards = Vec::new();
    for &backend in Backend::ALL {
        let is_offered =
            |&at: &usize| devices[at].backend == backend && devices[at].device_type.is_gpu();
        let mut offered: Vec<_> = (0..devices.len()).filter(is_offered).collect();
        let mut unpaired: Vec<usize> = cards.clone();
        for key in keys {
            offered.retain(|&at| {
                let same = unpaired
                    .iter()
                    .position(|&card| key(devices[card]) == key(devices[at]));
                repeats[at] = same.map(|same| unpaired.remove(same)).is_some();
                !repeats[at]
            });
        }
        cards.extend(offered);
    }
    repeats
}

#[cfg(test)]
mod tests {
    use super::Backend::{Dx12, Gl, Host, Vulkan};
    use super::*;
    use crate::backend::DeviceType::{self, Cpu, DiscreteGpu, IntegratedGpu, Software, VirtualGpu};

    /// The first word of a name is the vendor. A repeat comes out in parentheses.
    fn order(devices: &[(Backend, DeviceType, &str)]) -> Vec<String> {
        let described = devices
            .iter()
            .map(|&(backend, device_type, name)| Description {
                backend,
                device_type,
                name: name.into(),
                vendor: name.split(' ').next().unwrap().into(),
                driver: String::new(),
            });
        let show = |(Description { backend, name, .. }, is_repeat)| match is_repeat {
            true => format!("({backend} {name})"),
            false => format!("{backend} {name}"),
        };
        rank(described.collect(), |device| device)
            .into_iter()
            .map(show)
            .collect()
    }

    #[test]
    fn the_type_counts_before_the_backend() {
        let devices = [
            (Vulkan, Software, "e"),
            (Vulkan, VirtualGpu, "c"),
            (Vulkan, IntegratedGpu, "b"),
            (Dx12, DiscreteGpu, "a"),
            (Gl, Software, "e"),
            (Host, Cpu, "d"),
        ];
        assert_eq!(
            order(&devices),
            [
                "dx12 a", "vulkan b", "vulkan c", "host d", "vulkan e", "gl e"
            ]
        );
    }

    #[test]
    fn a_card_counts_once_on_its_best_backend() {
        let devices = [
            (Vulkan, DiscreteGpu, "A new"),
            (Vulkan, DiscreteGpu, "A new"),
            (Vulkan, VirtualGpu, "B virtual"),
            (Dx12, DiscreteGpu, "A old"),
            (Dx12, DiscreteGpu, "A new"),
            (Dx12, DiscreteGpu, "A new"),
            (Gl, IntegratedGpu, "B virtual/PCIe"),
            (Host, Cpu, "cpu"),
        ];
        let expected = [
            "vulkan A new",
            "vulkan A new",
            "dx12 A old",
            "vulkan B virtual",
            "(dx12 A new)",
            "(dx12 A new)",
            "(gl B virtual/PCIe)",
            "host cpu",
        ];
        assert_eq!(order(&devices), expected);
    }
}
