//! Listing and choosing devices.

mod environment;

use std::collections::HashSet;

use wycl::{Backend, Device, DeviceType, ErrorCode, Platform};

use crate::support::{Outcome, assert_error, need_own};

crate::cases!(
    dev_01_each_backend_with_a_device_is_one_platform,
    dev_02_the_highest_score_wins,
    dev_03_gpus_rank_before_the_cpu_and_software,
    dev_03_each_card_is_counted_once,
    dev_05_an_index_or_a_string_names_a_device,
    dev_05_no_match_lists_the_devices,
    dev_05_a_malformed_filter_is_invalid,
);

fn is_gpu(device: &Device) -> bool {
    device.device_type().is_gpu()
}

fn dev_01_each_backend_with_a_device_is_one_platform(device: &Device) -> Outcome {
    let (platforms, all) = (Platform::all()?, Device::all()?);
    assert_eq!(
        (Platform::all()?, Device::all()?),
        (platforms.clone(), all.clone())
    );
    assert!(platforms.contains(&device.platform()));
    let mut listed = Vec::new();
    for &backend in Backend::ALL {
        let platform = Platform::of(backend);
        match platforms.iter().filter(|&&other| other == platform).count() {
            0 => assert!(platform.devices().is_err(), "{backend}"),
            count => {
                let devices = platform.devices()?;
                assert!(count == 1 && !devices.is_empty(), "{backend}");
                assert!(devices.iter().all(|device| device.backend() == backend));
                assert_eq!(platform.devices()?, devices);
                listed.extend(devices);
            }
        }
    }
    assert_eq!(listed.len(), all.len());
    assert_eq!(
        HashSet::<Device>::from_iter(listed),
        HashSet::from_iter(all)
    );
    Ok(())
}

fn dev_02_the_highest_score_wins(device: &Device) -> Outcome {
    need_own(device)?;
    let all = Device::all()?;
    let by = |own, others| Device::select_by(|other| if other == device { own } else { others });
    for (own, others) in [(1, 0), (0, -1), (i32::MAX, i32::MAX - 1), (0, i32::MIN)] {
        assert_eq!(&by(own, others)?, device);
    }
    assert_eq!(by(7, 7)?, all[0]);
    assert_eq!(
        by(-1, 0).ok().as_ref(),
        all.iter().find(|&other| other != device)
    );
    assert_error(by(-1, i32::MIN), ErrorCode::NoDevice, &[device.name()]);

    let mut asked = Vec::new();
    Device::select_by(|device| {
        asked.push(device.clone());
        0
    })?;
    assert_eq!(asked, all);
    Ok(())
}

fn dev_03_gpus_rank_before_the_cpu_and_software(device: &Device) -> Outcome {
    use DeviceType::{Cpu, DiscreteGpu, IntegratedGpu, Software, VirtualGpu};
    let kinds = [DiscreteGpu, IntegratedGpu, VirtualGpu, Cpu, Software];
    assert_eq!(
        kinds.map(DeviceType::is_gpu),
        [true, true, true, false, false]
    );
    let rank = |device: &Device| kinds.iter().position(|&kind| kind == device.device_type());
    let all = Device::all()?;
    assert!(device.platform().devices()?.is_sorted_by_key(rank));
    assert!(all.is_sorted_by_key(|device| rank(device).filter(|_| !is_gpu(device))));
    assert_eq!(Device::select_default()?, all[0]);
    for (filter, wants_gpu) in [("gpu", true), ("cpu", false)] {
        match all.iter().find(|device| is_gpu(device) == wants_gpu) {
            Some(best) => assert_eq!(&Device::select(filter)?, best),
            None => drop(assert_error(
                Device::select(filter),
                ErrorCode::NoDevice,
                &[filter],
            )),
        }
    }
    Ok(())
}

fn dev_03_each_card_is_counted_once(_: &Device) -> Outcome {
    let cards = (0..).map_while(|index| Device::select(&format!("gpu:{index}")).ok());
    let cards: Vec<_> = cards.collect();
    let all = Device::all()?;
    assert_eq!(cards, all[..cards.len()]);
    assert!(cards.iter().all(is_gpu));
    for device in all.iter().filter(|device| is_gpu(device)) {
        // GL adds to the name that other backends report.
        let is_alike = |other: &&Device| device.name().contains(other.name());
        let mut better = all
            .iter()
            .filter(|other| other.backend() < device.backend());
        if cards.contains(device) {
            let peers = device.platform().devices()?.iter().filter(is_alike).count();
            assert!(
                peers > 1 || !better.any(|other| is_alike(&other)),
                "{cards:?}"
            );
        } else {
            assert!(
                better.any(|other| other.vendor() == device.vendor()),
                "{cards:?}"
            );
        }
    }
    Ok(())
}

fn dev_05_an_index_or_a_string_names_a_device(device: &Device) -> Outcome {
    need_own(device)?;
    let position = |devices: Vec<Device>| devices.iter().position(|other| other == device);
    let index = position(Device::all()?).expect("the device is listed");
    let in_platform = position(device.platform().devices()?).expect("the device is listed");
    let (backend, own) = (device.backend(), device.filter_string());
    for filter in [
        own.into(),
        own.to_uppercase(),
        format!("{index}"),
        format!("*:*:{index}"),
        format!("{backend}:{in_platform}"),
        format!(" {backend} : : {in_platform} "),
        format!("{backend}:999,host:gpu,{own},0"),
    ] {
        assert_eq!(&Device::select(&filter)?, device, "{filter}");
    }
    assert_eq!(
        Device::select(backend.name())?,
        device.platform().devices()?[0]
    );
    Ok(())
}

fn dev_05_no_match_lists_the_devices(device: &Device) -> Outcome {
    let all = Device::all()?;
    let names: Vec<_> = all.iter().map(Device::to_string).collect();
    for filter in [
        all.len().to_string(),
        usize::MAX.to_string(),
        format!("{}:999", device.backend()),
        "host:gpu".into(),
    ] {
        let mut words = vec![filter.as_str(), "WYCL_DEVICE_SELECTOR"];
        words.extend(names.iter().map(String::as_str));
        assert_error(Device::select(&filter), ErrorCode::NoDevice, &words);
    }
    Ok(())
}

fn dev_05_a_malformed_filter_is_invalid(_: &Device) -> Outcome {
    let too_large = "9".repeat(30);
    for filter in [
        "",
        " ",
        ":",
        "cuda",
        "gpu:vulkan",
        "0:0",
        "-1",
        "1.5",
        "cpu,",
        "cpu;gpu",
        "é",
        &too_large,
    ] {
        let words = ["backend:type:index", "vulkan"];
        assert_error(Device::select(filter), ErrorCode::Invalid, &words);
    }
    Ok(())
}
