//! The labels and the span of an event, as Pyroscope's fork of async-profiler records them.

use hashbrown::HashMap;

use super::JfrOptions;
use super::chunk::Record;
use crate::formats::{FormatError, LabelsId, ProfileSet};
use crate::{SPAN_NAME_LABEL, SpanContext};

pub(super) struct Contexts<'o> {
    options: &'o JfrOptions,
    /// By an event's `contextId` and `spanName`. Older agents have the span among the labels.
    known: HashMap<(Option<i64>, Option<i64>), (LabelsId, SpanContext)>,
}

impl<'o> Contexts<'o> {
    pub fn new(options: &'o JfrOptions) -> Self {
        Self { options, known: HashMap::new() }
    }

    pub fn of_event(
        &mut self,
        event: Record<'_>,
        set: &mut ProfileSet<'_>,
    ) -> Result<(LabelsId, SpanContext), FormatError> {
        let JfrOptions { contexts, span_names, .. } = self.options;
        let span = span_of(event)?;
        let context = if contexts.is_empty() { None } else { event.integer("contextId")? };
        let name = if span.is_empty() { None } else { event.integer("spanName")? };
        let key =
            (context.filter(|id| contexts.contains_key(id)), name.filter(|id| span_names.contains_key(id)));
        if key == (None, None) {
            return Ok((LabelsId::NONE, span));
        }
        if !self.known.contains_key(&key) {
            let labels =
                key.0.iter().flat_map(|id| &contexts[id]).map(|(name, value)| (name.as_str(), value));
            let name = key.1.map(|id| (SPAN_NAME_LABEL, &span_names[&id]));
            let labelled_span = set.span_ids.of_labels(labels.clone());
            self.known.insert(key, (set.labels_id(labels.chain(name))?, labelled_span));
        }
        let (labels, labelled_span) = self.known[&key];
        Ok((labels, span.or(labelled_span)))
    }
}

fn span_of(event: Record<'_>) -> Result<SpanContext, FormatError> {
    // Looking for a field reads all those before it, and most recordings have none of these.
    if !event.class.fields.iter().any(|field| &*field.name == "spanId") {
        return Ok(SpanContext::default());
    }
    let bits = |field| Ok::<_, FormatError>(event.integer(field)?.unwrap_or(0).cast_unsigned());
    // The low half is the random one, so it is zero only where there is no trace.
    let trace = match bits("traceIdLo")? {
        0 => 0,
        low => u128::from(bits("traceIdHi")?) << 64 | u128::from(low),
    };
    Ok(SpanContext::new(bits("spanId")?, trace))
}
