//! What the host lets a server ask for.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use flamekeep_profile::capture::Order;

use crate::sources::perf::Event;

#[derive(Clone, Copy)]
pub struct CaptureLimits {
    pub max_captures: u8,
    pub max_capture_frequency: u32,
    pub max_capture_duration: Duration,
}

/// What is left of an order.
#[derive(Debug, PartialEq, Eq)]
pub struct Granted {
    /// `None` for the event that gives CPU time.
    pub event: Option<Event>,
    pub is_wall: bool,
    pub hertz: u32,
    pub seconds: u32,
    /// A sentence for each thing that was cut.
    pub notes: Vec<String>,
}

impl CaptureLimits {
    /// `kernel_hertz` is the most that the kernel allows.
    pub fn grant(&self, order: &Order, running: usize, kernel_hertz: u32) -> Result<Granted> {
        ensure!(running < self.max_captures.into(), "It is running {running} already, its --max-captures.");
        ensure!(order.frequency > 0 && order.seconds > 0, "The order has no frequency, or no length.");
        let named = || order.event.parse().map_err(|_| anyhow!("It does not know this event. Upgrade it."));
        let is_wall = order.event == "wall";
        let event = (order.event != "auto" && !is_wall).then(named).transpose()?;
        let hertz = order.frequency.min(self.max_capture_frequency).min(kernel_hertz);
        let seconds = order.seconds.min(self.max_capture_duration.as_secs() as u32);
        let limit = if hertz == self.max_capture_frequency {
            "--max-capture-frequency"
        } else {
            "kernel.perf_event_max_sample_rate"
        };
        let notes = [
            (hertz < order.frequency).then(|| format!("Held to {hertz} Hz by {limit}.")),
            (seconds < order.seconds).then(|| format!("Held to {seconds} s by --max-capture-duration.")),
        ];
        Ok(Granted { event, is_wall, hertz, seconds, notes: notes.into_iter().flatten().collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_order_gets_past_the_limits() {
        let limits = CaptureLimits {
            max_captures: 2,
            max_capture_frequency: 500,
            max_capture_duration: Duration::from_secs(60),
        };
        let order = |event: &str, frequency, seconds| Order {
            id: String::new(),
            service: String::new(),
            event: event.into(),
            frequency,
            seconds,
        };
        let within = limits.grant(&order("cycles", 500, 60), 1, 1000).unwrap();
        assert_eq!(
            within,
            Granted {
                event: Some(Event::CYCLES),
                is_wall: false,
                hertz: 500,
                seconds: 60,
                notes: Vec::new()
            }
        );
        let greedy = limits.grant(&order("auto", u32::MAX, u32::MAX), 0, 1000).unwrap();
        assert_eq!((greedy.event, greedy.hertz, greedy.seconds, greedy.notes.len()), (None, 500, 60, 2));
        let throttled = limits.grant(&order("auto", 400, 1), 0, 250).unwrap();
        assert_eq!(throttled.notes, ["Held to 250 Hz by kernel.perf_event_max_sample_rate."]);
        for (order, running) in [(order("auto", 1, 1), 2), (order("auto", 0, 1), 0), (order("r1a8", 1, 1), 0)]
        {
            assert!(limits.grant(&order, running, 1000).is_err(), "{order:?}");
        }
    }
}
