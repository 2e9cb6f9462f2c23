//! One function's source lines and instructions, with the weight of each, summed over hosts.

mod answer;
mod builds;
mod calls;
mod disassemble;
mod gather;
mod instructions;
mod lines;

use flamekeep_profile::symbols::SymbolLevel;
use flamekeep_profile::{Amount, Rescale};

use super::{Engine, FunctionName, Measured, Selection, Summary};
use crate::budget::Reservation;
use crate::offload::offload;
use crate::store::{Depth, Granularity, Need, Part, Piece, Purpose, Result, ServedBuild, SourceFile};
use answer::{AnnotatedBuild, Missing};
pub use answer::{AnnotatedInstruction, AnnotatedLine, Annotation, Lack};
use builds::Candidate;
use calls::CallSums;
use gather::Gathered;

/// The lines of further files come without their text.
const MOST_SOURCES: usize = 50;
const LACKING_BUILDS_NAMED: usize = 3;
const VDSO: &str = "[vdso]";

#[derive(Clone, Debug)]
pub struct Question {
    pub function: FunctionName,
    /// The root frame of the stacks.
    pub process: Option<String>,
    /// The heaviest by default.
    pub build_id: Option<String>,
}

pub struct Annotated {
    pub summary: Summary,
    pub annotation: Annotation,
    /// The files of the build that is shown whose text is not stored.
    pub lacking_sources: Vec<String>,
    /// Keep it as long as the rest.
    pub memory: Reservation,
}

impl Engine {
    pub async fn annotate(&self, selection: &Selection, question: &Question) -> Result<Annotated> {
        let measured = self.measure(selection, &[]).await?;
        let mut gathered = self.gather(&measured, question.clone()).await?;
        let mut summary = self.summary(&measured, &gathered.totals).await?;
        // Functions of one name in several modules have nothing to do with each other.
        if let [module, others @ ..] = &gathered.modules_in_order()[..]
            && !others.is_empty()
        {
            let function = FunctionName { module: Some(module.to_string()), ..question.function.clone() };
            drop(gathered);
            gathered = self.gather(&measured, Question { function, ..question.clone() }).await?;
            let others = others.join(", ");
            summary
                .warnings
                .push(format!("this is the one in {module}; give `module` for the one in {others}"));
        }
        if summary.total.weight != gathered.totals.amount.weight {
            to_means(&mut gathered, summary.total.weight);
        }

        let only_build = builds::only_build(&gathered);
        let candidates = builds::candidates(&self.store, &selection.service, question, &mut gathered).await?;
        let describe = |it: &Candidate| AnnotatedBuild {
            build_id: it.id.to_string(),
            module: it.module.to_string(),
            versions: gathered.versions.get(&it.id).into_iter().flatten().cloned().collect(),
            weight: it.is_known().then(|| it.amount().weight),
        };
        let annotation = Annotation {
            function: question.function.name.clone(),
            own: gathered.calls.own.into(),
            with_callees: None,
            inlined: None,
            annotated: Amount::ZERO.into(),
            build_id: None,
            architecture: None,
            builds: candidates.iter().map(describe).collect(),
            may_skid: false,
            missing: Vec::new(),
            lines: Vec::new(),
            instructions: Vec::new(),
        };
        let (in_code, has_lines) =
            (gathered.calls.own + gathered.calls.of_inlined_callees, gathered.has_lines());
        let Gathered { calls, line_versions, memory, .. } = gathered;
        let mut answer = Annotated { summary, annotation, lacking_sources: Vec::new(), memory };
        let is_asked = |it: &&Candidate| question.build_id.as_deref().is_none_or(|id| *it.id == *id);
        match candidates.iter().find(is_asked) {
            Some(shown @ Candidate { stored: Some(build), .. }) if shown.is_known() => {
                answer.annotation.own = in_code.into();
                self.show_build(shown, build, &mut answer).await?;
            }
            _ if question.build_id.is_none() && has_lines => {
                let ids = Vec::from_iter(only_build.as_deref());
                let builds = self.store.builds_for(&selection.service, &ids, Purpose::Annotation).await?;
                self.show_frames(&calls, builds.first(), &mut answer).await?;
                if line_versions.len() > 1 {
                    let versions = Vec::from_iter(line_versions).join(", ");
                    let warning = format!("lines may have moved between the versions {versions}: select one");
                    answer.summary.warnings.push(warning);
                }
                answer.annotation.ask_for_builds(&candidates);
                return Ok(answer);
            }
            None if question.build_id.is_some() => {
                answer.annotation.lacks(Lack::Samples, None, "It has no samples in this build.".to_owned())
            }
            _ => {}
        }
        answer.annotation.explain_the_rest(&candidates, in_code);
        Ok(answer)
    }

    async fn gather(&self, measured: &Measured, question: Question) -> Result<Gathered> {
        let (selected, range) = (measured.selected.with_addresses(), measured.coverage.range());
        let gathered = Gathered::new(question, self.memory.reservation());
        let fold = |gathered: &mut Gathered, piece: Piece<'_>| gathered.add(&piece);
        Ok(selected.scan(range, Granularity::of_cohorts(Need::Both(Depth::Lines)), gathered, fold).await?.0)
    }

    /// Lists the lines that the function's frames state, with the text that `build` has for them.
    async fn show_frames(
        &self,
        calls: &CallSums,
        build: Option<&ServedBuild>,
        answer: &mut Annotated,
    ) -> Result<()> {
        let Annotated { annotation, memory, .. } = answer;
        annotation.with_callees = Some(calls.total.into());
        annotation.inlined = Some(calls.only_inlined.into());
        annotation.annotated = calls.lines.values().map(|line| line.own).sum::<Amount>().into();
        for (number, file) in lines::of_frames(&calls.lines).into_iter().enumerate() {
            memory.grow(file.bytes())?;
            let source = match build.filter(|_| number < MOST_SOURCES) {
                Some(build) => self.store.source(build, &file.path).await?,
                None => None,
            };
            annotation.add_file(file, source, build);
        }
        Ok(())
    }

    async fn show_build(&self, shown: &Candidate, build: &ServedBuild, answer: &mut Annotated) -> Result<()> {
        let Annotated { summary, annotation, lacking_sources, memory } = answer;
        let (id, module) = (&*shown.id, &shown.module);
        annotation.build_id = Some(id.to_owned());
        annotation.architecture = Some(build.architecture().to_owned());
        annotation.annotated = shown.amount().into();
        // A fault stops the thread at the very instruction.
        annotation.may_skid = shown.may_skid() && !summary.type_name.ends_with("-faults");

        let ranges = instructions::ranges_to_read(shown.ranges.clone(), &shown.hot);
        let mut runs = self.store.runs(build, Part::Lines, ranges.clone(), memory).await?;
        let code = self.store.code(build, ranges, memory).await?;
        memory.grow(code.iter().map(|(_, bytes)| 32 * bytes.len()).sum())?;
        let (hot, architecture) = (shown.hot.clone(), build.architecture().to_owned());
        let listed = offload(move || instructions::list(&code, &architecture, &hot)).await;
        let callees = shown.callees(&self.store, build, instructions::destinations(&listed), memory).await?;
        let callee = |address| callees.get(&address).filter(|name| **name != annotation.function).cloned();
        memory.grow(instructions::described_bytes(&listed, &runs))?;
        annotation.instructions = instructions::describe(listed, &shown.hot, &runs, callee);

        // The lines of an inlined copy's callers are not the function's.
        for run in &mut runs.0 {
            let first = run.places.iter().position(|place| *place.function == annotation.function);
            run.places.drain(..first.unwrap_or(0));
        }
        for (number, file) in lines::of_runs(&runs, &shown.hot).into_iter().enumerate() {
            memory.grow(file.bytes())?;
            let is_wanted = number < MOST_SOURCES && !file.path.is_empty();
            let source = if is_wanted { self.store.source(build, &file.path).await? } else { None };
            if is_wanted && source.is_none() && (number == 0 || file.weight() > 0) {
                lacking_sources.push(file.path.to_string());
            }
            annotation.add_file(file, source, Some(build));
        }

        if !build.has_code() {
            let message = format!(
                "The instructions of {module} are missing: upload the binary too, not only its debug file."
            );
            annotation.lacks(Lack::Code, Some(id), message);
        } else if disassemble::Disassembler::new(build.architecture()).is_none() {
            annotation.lacks(Lack::Code, None, "Only x86-64 and aarch64 code is disassembled.".to_owned());
        }
        if build.symbols() < SymbolLevel::Lines {
            let message =
                format!("{module} has no line numbers: upload its debug file, or build it with -g.");
            annotation.lacks(Lack::Lines, Some(id), message);
        } else if annotation.lines.is_empty() {
            let message = format!("The debug information of {module} has no lines for this function.");
            annotation.lacks(Lack::Lines, None, message);
        }
        if let Some((first, others)) = lacking_sources.split_first() {
            let others =
                if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            let message = format!("The text of {first}{others} is missing: upload {module} with --sources.");
            annotation.lacks(Lack::Sources, Some(id), message);
        }
        Ok(())
    }
}

impl Annotation {
    fn lacks(&mut self, what: Lack, build_id: Option<&str>, message: String) {
        self.missing.push(Missing { what, message, build_id: build_id.map(str::to_owned) });
    }

    /// Of the files that are newer than their build, it names the first.
    fn add_file(&mut self, file: lines::File, source: Option<SourceFile>, build: Option<&ServedBuild>) {
        let is_newer = source.as_ref().is_some_and(|source| source.is_newer);
        if is_newer && !self.missing.iter().any(|it| it.what == Lack::CompiledSources) {
            let message = format!(
                "{} changed after the binary was built, so weights may stand beside the wrong text: upload the \
                 text that was compiled, with --sources.",
                file.path
            );
            self.lacks(Lack::CompiledSources, build.map(ServedBuild::id), message);
        }
        self.lines.extend(file.into_lines(source.as_ref().map(|source| source.text.as_slice())));
    }

    /// For those in which the store cannot find the function.
    fn ask_for_builds(&mut self, candidates: &[Candidate]) {
        let unknown = candidates.iter().filter(|it| !it.is_known());
        for Candidate { id, module, stored, .. } in unknown.take(LACKING_BUILDS_NAMED) {
            if &**module == VDSO {
                let message =
                    format!("{VDSO} is code that the kernel maps into each process, and has no file.");
                self.lacks(Lack::Names, None, message);
                continue;
            }
            let message = match stored {
                Some(_) => {
                    format!("{module} (build {id}) is stored without its names: upload its debug file.")
                }
                None => format!(
                    "{module} (build {id}) is not in the symbol store, or not for this service (--only-for): upload it, with its debug file."
                ),
            };
            self.lacks(Lack::Names, Some(id), message);
        }
    }

    /// Says why the builds hold less than was sampled in the function's code.
    fn explain_the_rest(&mut self, candidates: &[Candidate], own: Amount) {
        let placed: Amount = candidates.iter().map(Candidate::amount).sum();
        // Estimated weights are rounded apart from those of the stacks, so samples are the better measure.
        let (placed, all) =
            if own.samples > 0 { (placed.samples, own.samples) } else { (placed.weight, own.weight) };
        if own.is_zero() {
            let message = "No stack of this selection ends in a function of this name. Give all of the name, as \
                           `flamekeep top` shows it. Its callees' time is not its own, and in a stripped binary it \
                           has no name yet: see `flamekeep symbols missing`.";
            self.lacks(Lack::Samples, None, message.to_owned());
        } else if placed < all && candidates.iter().any(|it| !it.is_known()) {
            self.ask_for_builds(candidates);
        } else if placed == 0 && candidates.is_empty() {
            let message = "Its profiles do not say which instructions were sampled. A collector records those for \
                           binaries that have a build id, but not for the kernel or for JIT code.";
            self.lacks(Lack::Addresses, None, message.to_owned());
        } else if placed < all {
            let message = format!(
                "{:.1}% of its samples have no address here: they came without one, were too rare to be kept, or are in other builds.",
                100.0 * (all - placed) as f64 / all as f64
            );
            self.lacks(Lack::Addresses, None, message);
        }
    }
}

/// For a snapshot type, whose total is a mean.
fn to_means(gathered: &mut Gathered, mean: u128) {
    let rescale = || Rescale::new(gathered.totals.amount.weight, mean);
    let (mut of_lines, mut of_addresses) = (rescale(), rescale());
    let CallSums { lines, own, total, only_inlined, of_inlined_callees, .. } = &mut gathered.calls;
    for amount in [own, total, only_inlined, of_inlined_callees] {
        amount.weight = rescale().scale(amount.weight);
    }
    for line in lines.values_mut() {
        let is_leaf = line.own == line.total;
        line.own.weight = of_lines.scale(line.own.weight);
        line.total.weight = line.own.weight.max(if is_leaf { 0 } else { rescale().scale(line.total.weight) });
    }
    let addresses = gathered.addresses.0.values_mut().flat_map(|amounts| amounts.values_mut());
    addresses.for_each(|amount| amount.weight = of_addresses.scale(amount.weight));
}
