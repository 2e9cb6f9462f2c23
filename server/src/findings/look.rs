//! One look at one type of a service.

use flamekeep_profile::findings::{Memo, Scale, Series};

use super::Report;
use super::records::{Records, Sighting};
use crate::offload::offload;
use crate::query::{Engine, Subject};
use crate::store::Result;

/// Reads only the newest step, which ends at `end`, and says whether it calls for a look.
pub async fn glance(engine: &Engine, subject: &Subject, memo: &mut Memo, end: i64) -> Result<bool> {
    let step = Scale::MINUTES.step_seconds;
    let read =
        engine.read_history(subject, engine.new_history(Scale::MINUTES), &[(end - step..end, step)]).await?;
    Ok(memo.glance(&read.history, read.names()))
}

/// Older steps and stacks are read only if there is a rise that `memo` does not know.
pub async fn look(
    engine: &Engine,
    subject: &Subject,
    (mut records, mut memo): (Records, Memo),
    (scale, end): (Scale, i64),
) -> Result<(Records, Memo)> {
    let window = [(scale.window(end), scale.step_seconds)];
    let read = engine.read_history(subject, engine.new_history(scale), &window).await?;
    let own = subject.clone();
    let (read, has_news, records, memo) = offload(move || {
        let series = Series::new(&read.history, read.names(), own.watched, end);
        records.follow(&own, &series, (scale, end));
        let has_news = memo.has_news(&series, &series.rises(), end);
        drop(series);
        (read, has_news, records, memo)
    })
    .await;
    if !has_news {
        return Ok((records, memo));
    }

    let (read, own) = (engine.read_history(subject, read, &scale.earlier(end)).await?, subject.clone());
    let (read, inquiry, mut records) = offload(move || {
        let series = Series::new(&read.history, read.names(), own.watched, end);
        let inquiry = series.inquiry(series.rises(), records.baselines(&own, (scale, end)));
        drop(series);
        (read, inquiry, records)
    })
    .await;
    let Some(inquiry) = inquiry else { return Ok((records, memo)) };

    let ((read, inquiry), own) = (engine.read_calls(subject, read, inquiry).await?, subject.clone());
    Ok(offload(move || {
        let series = Series::new(&read.history, read.names(), own.watched, end);
        for cause in inquiry.causes() {
            let report = Report::new(&own, &cause, read.names(), (scale, end));
            let sighting =
                Sighting { began: cause.rise.began, report, baseline: series.baseline(&cause.rise) };
            records.add(&own, sighting, (scale, end));
        }
        (records, memo)
    })
    .await)
}
