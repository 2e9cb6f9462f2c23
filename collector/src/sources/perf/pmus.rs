//! The processor's performance monitoring units, as the kernel lists them.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use perf_event_open_sys::bindings::{
    PERF_PMU_TYPE_SHIFT, PERF_TYPE_HARDWARE, PERF_TYPE_RAW, perf_event_attr,
};

const DEVICES: &str = "/sys/bus/event_source/devices";

/// AMD's precise sampling has one unit a CPU, which the first event takes.
pub fn can_sample_precisely_twice() -> bool {
    !Path::new(DEVICES).join("ibs_op").exists()
}

/// The events that together follow a thread on every CPU. Where cores are of several kinds, the kernel
/// accepts a plain one too, but counts it on one kind only.
pub(super) fn on_each_kind_of_core(attributes: perf_event_attr) -> Vec<perf_event_attr> {
    static CORE_TYPES: LazyLock<Vec<u32>> = LazyLock::new(|| core_types(Path::new(DEVICES)));
    for_types(attributes, &CORE_TYPES)
}

fn for_types(attributes: perf_event_attr, types: &[u32]) -> Vec<perf_event_attr> {
    if types.len() < 2 || !matches!(attributes.type_, PERF_TYPE_HARDWARE | PERF_TYPE_RAW) {
        return vec![attributes];
    }
    let for_type = |&unit: &u32| match attributes.type_ {
        PERF_TYPE_RAW => perf_event_attr { type_: unit, ..attributes },
        _ => perf_event_attr {
            config: attributes.config | u64::from(unit) << PERF_PMU_TYPE_SHIFT,
            ..attributes
        },
    };
    types.iter().map(for_type).collect()
}

/// A unit that belongs to a kind of core lists those in `cpus`. The others have `cpumask`, or neither.
fn core_types(devices: &Path) -> Vec<u32> {
    let units = fs::read_dir(devices).into_iter().flatten().flatten().map(|entry| entry.path());
    let of_cores = units.filter(|unit| unit.join("cpus").exists());
    let mut types: Vec<u32> =
        of_cores.filter_map(|unit| fs::read_to_string(unit.join("type")).ok()?.trim().parse().ok()).collect();
    types.sort_unstable();
    types
}

#[cfg(test)]
mod tests {
    use perf_event_open_sys::bindings::PERF_TYPE_SOFTWARE;

    use super::*;

    #[test]
    fn a_hardware_event_is_opened_once_for_each_kind_of_core() {
        let devices = tempfile::tempdir().unwrap();
        let add = |name: &str, number: &str, list: &str| {
            let unit = devices.path().join(name);
            fs::create_dir(&unit).unwrap();
            fs::write(unit.join("type"), number).unwrap();
            fs::write(unit.join(list), "0-3\n").unwrap();
        };
        let opened = |type_| {
            let all = for_types(
                perf_event_attr { type_, config: 1, ..Default::default() },
                &core_types(devices.path()),
            );
            all.iter().map(|it| (it.type_, it.config)).collect::<Vec<_>>()
        };
        add("cpu_core", "4\n", "cpus");
        add("uncore_imc", "12\n", "cpumask");
        assert_eq!(opened(PERF_TYPE_HARDWARE), [(0, 1)]);
        add("cpu_atom", "10\n", "cpus");
        assert_eq!(opened(PERF_TYPE_HARDWARE), [(0, 0x4_0000_0001), (0, 0xa_0000_0001)]);
        assert_eq!(opened(PERF_TYPE_RAW), [(4, 1), (10, 1)]);
        assert_eq!(opened(PERF_TYPE_SOFTWARE), [(1, 1)]);
    }
}
