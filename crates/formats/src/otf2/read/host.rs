//! One host of an archive, as a recording.

use std::ops::Range;
use std::rc::Rc;

use ergscope_model::mpi::{Act, Exchanges, MpiFact};
use ergscope_model::{
    Domain, Fact, Kind, Lacks, MAX_DEPTH, NameId, Sink, Source, Status, Warning, code,
};

use super::calls::Shared;
use super::chunks::End;
use super::launches::Launches;
use super::layout;
use super::streams::Stream;
use super::survey::Survey;
use super::threads::Replay;
use super::walk::Walk;
use super::{Archive, MAX_SECONDS, SECOND_NS};
use crate::Error;
use crate::collectives::Numbering;
use crate::error::quoted;
use crate::limits::label;
use crate::otf2::codes::own;
use crate::sensor_log::Sensors;

pub struct Host {
    archive: Rc<Archive>,
    index: usize,
    survey: Survey,
    sensors: Sensors,
}

/// The survey has told of a file that is cut off. Damage now means that it changed since.
fn check(end: End) -> Result<(), Error> {
    match end {
        End::Failed(error) => Err(error),
        _ => Ok(()),
    }
}

impl Host {
    pub fn read(archive: Rc<Archive>, index: usize) -> Result<Self, Error> {
        let mut survey = Survey::default();
        if let Some(position) = archive.cut_at {
            let what = format!("breaks off at byte {position}");
            survey.lose(&archive.files.global_definitions(), &what);
        }
        for process in &archive.layout.hosts[index].processes {
            survey.add(&archive, process)?;
        }
        let devices = survey.names.all.iter().filter(|it| it.1 == Kind::Device);
        let devices: Vec<_> = devices.map(|it| it.2.to_owned()).collect();
        Ok(Self {
            sensors: std::mem::take(&mut survey.metrics.sensors).finish(&devices),
            archive,
            index,
            survey,
        })
    }

    fn layout(&self) -> &layout::Host {
        &self.archive.layout.hosts[self.index]
    }

    fn own<T: serde::de::DeserializeOwned>(&self, property: &str) -> Option<T> {
        let definitions = &self.archive.definitions;
        let node = definitions.tree.get(&self.layout().tree_node)?;
        serde_json::from_str(definitions.property(&node.properties, property)?).ok()
    }

    /// Sensors are often read for longer than the program runs.
    fn span_ns(&self) -> Range<u64> {
        let ticks = self
            .survey
            .work_ticks
            .clone()
            .or(self.survey.all_ticks.clone());
        let ticks = ticks.unwrap_or_default();
        let told = self
            .own::<[u64; 2]>(own::SPAN)
            .filter(|_| self.survey.losses == 0);
        let told = told.map(|it| it.map(|ticks| self.archive.ns_since_start(ticks)));
        let [start, end] = match told.filter(|it| it[0] <= it[1] && it[1] < MAX_SECONDS * SECOND_NS)
        {
            Some(told) => told,
            None => [ticks.start, ticks.end].map(|ticks| self.archive.clock.boot_ns(ticks)),
        };
        start..end
    }

    fn clock_facts(&self, each: &mut dyn FnMut(Fact)) {
        let (Range { start, end }, clock) = (self.span_ns(), &self.archive.clock);
        let is_whole = self.survey.losses == 0;
        let mut anchors = clock.anchors().to_vec();
        // A recording that breaks off ends at its last anchor.
        if !is_whole && clock.ticks(end) > 0 {
            anchors[1] = self.archive.anchor_at(clock.ticks(end), end);
        }
        anchors.into_iter().map(Fact::Anchor).for_each(&mut *each);
        each(Fact::Started {
            time_ns: start,
            from_ns: start,
            until_ns: None,
            paused: false,
        });
        if is_whole {
            each(Fact::Ended {
                time_ns: end,
                status: Some(Status::Code(self.survey.exit_code)),
            });
        }
    }

    fn process_facts(&self, each: &mut dyn FnMut(Fact)) {
        let (definitions, time_ns) = (&self.archive.definitions, self.span_ns().start);
        for &layout::Process { group, rank, .. } in &self.layout().processes {
            let (name, process) = (definitions.location_groups[&group].name, group);
            each(Fact::Process {
                id: process,
                pid: process.wrapping_add(1),
                name: label(definitions.text(name)),
                rank,
                time_ns,
                paused: false,
            });
            if let Some((rank, size)) = rank.zip(self.archive.layout.world_size) {
                each(Fact::Mpi(MpiFact::Started {
                    process,
                    rank,
                    size,
                }));
                each(Fact::Mpi(MpiFact::Finalized { process }));
            }
        }
    }

    fn metadata(&self, each: &mut dyn FnMut(Fact)) {
        let anchor = &self.archive.anchor;
        let of_anchor = [
            ("otf2.creator", &*anchor.creator),
            ("otf2.machine", &anchor.machine),
            ("otf2.description", &anchor.description),
        ];
        let of_anchor = of_anchor.into_iter().filter(|it| !it.1.is_empty());
        let properties = self.archive.machine_properties();
        for (key, value) in
            (properties.filter(|it| !it.0.starts_with(own::PREFIX))).chain(of_anchor)
        {
            let (key, value) = (key.to_owned(), value.to_owned());
            each(Fact::Metadata { key, value });
        }
    }

    fn warnings(&self, each: &mut dyn FnMut(Fact)) {
        let survey = &self.survey;
        let seconds = |ticks| ticks as f64 / self.archive.timer.ticks_per_second as f64;
        let mut warn = |count: u64, code, message| {
            if count > 0 {
                each(Fact::Warning(Warning::new(code, message)));
            }
        };
        let crossing = |(&(ended, inner), &count): (&(NameId, Option<NameId>), &u64)| {
            Some((ended, inner?, count))
        };
        let crossings = survey.mismatches.iter().filter_map(crossing);
        if let Some((ended, inner, _)) = crossings.clone().next() {
            let [ended, inner] = [ended, inner].map(|it| quoted(survey.names.all.text(it)));
            let count = crossings.map(|it| it.2).sum();
            let message = format!(
                "{ended} was left while {inner} was open inside it; each such region \
                 ({count} in all) goes on outside"
            );
            warn(count, code::REGION_MISMATCH, message);
        }
        let (too_deep, unpaired, samples) = (survey.too_deep, survey.unpaired, survey.samples);
        let message = format!(
            "{too_deep} regions lie over {MAX_DEPTH} deep, and count as part of those around them"
        );
        warn(too_deep, code::LIMIT_REACHED, message);
        let message =
            format!("{unpaired} kernels or copies lack a start or an end, and are left out");
        warn(unpaired, code::REGION_MISMATCH, message);
        let message = format!("the trace's {samples} sampled call stacks are not read");
        warn(samples, code::NOT_MEASURED, message);
        let message = format!(
            "threads stood still for {:.3} s while the trace's buffers were flushed, which counts \
             in the regions that were open; record with more SCOREP_TOTAL_MEMORY",
            seconds(survey.flush_ticks)
        );
        warn(survey.flush_ticks, code::NOT_MEASURED, message);
        let message = format!(
            "events lie up to {:.6} s before the start that the trace gives, and were moved to it",
            seconds(survey.early_ticks)
        );
        warn(survey.early_ticks, code::CLOCK_OFFSET, message);
        let is_narrowed = self.own(own::NARROWED) == Some(true);
        let message = "this export has only some ranks or regions but all the power, so they may \
                       get the others' joules too; narrow the report of a whole export instead";
        warn(is_narrowed.into(), code::SHARED_HARDWARE, message.into());
    }
}

impl Source for Host {
    type Error = Error;

    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), Error> {
        let (definitions, survey) = (&self.archive.definitions, &self.survey);
        let node = definitions.tree.get(&self.layout().tree_node);
        let host = label(node.map_or("", |it| definitions.text(it.name)));
        each(Fact::Node { host });
        self.clock_facts(each);
        self.process_facts(each);
        survey.names.all.facts(each);
        for (&(ended, inner), &count) in survey.mismatches.iter().filter(|it| it.0.1.is_none()) {
            each(Fact::Mismatch {
                ended,
                inner,
                count,
            });
        }
        // Of a recording that breaks off, the analysis counts them itself.
        for (&name, &count) in survey.left_open.iter().filter(|_| survey.losses == 0) {
            each(Fact::LeftOpen { name, count });
        }
        for (&name, &visits) in &survey.untimed {
            each(Fact::Untimed { name, visits });
        }
        each(Fact::Lacks(Lacks {
            launch_times: survey.has_kernels && !survey.has_launches,
            ..Lacks::default()
        }));
        self.sensors.facts(each);
        let domains: Vec<Domain> = self.own(own::DOMAINS).unwrap_or_default();
        domains.into_iter().map(Fact::Domain).for_each(&mut *each);
        let sensors = survey.metrics.own_sensors.iter().cloned();
        sensors.map(Fact::Sensor).for_each(&mut *each);
        let list = survey.metrics.counters.clone();
        each(Fact::CpuCounters { list });
        self.metadata(each);
        self.warnings(each);
        Ok(())
    }

    fn replay(&mut self, sink: &mut impl Sink) -> Result<(), Error> {
        let (archive, names) = (&*self.archive, &mut self.survey.names);
        self.sensors.replay(sink);
        for lanes in &self.survey.found {
            let mut shared = Shared::default();
            for found in lanes.iter().filter(|it| it.stream.is_none()) {
                let thread = Replay::new(archive, found, &mut shared);
                check(thread.replay(self.sensors.count(), names, sink))?;
            }
            let streams = lanes.iter().filter_map(|it| Some((it, it.stream?)));
            let streams =
                streams.map(|(found, work)| Stream::new(archive, found.events(archive), work));
            let mut streams: Vec<_> = streams.collect();
            let launchers = lanes.iter().filter(|it| it.launches);
            let launchers =
                launchers.map(|it| (it.thread.tid, Walk::new(archive, it.events(archive))));
            Launches::new(archive, launchers.collect()).replay(&mut streams, names, sink);
            streams.into_iter().try_for_each(|it| check(it.finish()))?;
        }
        Ok(())
    }

    fn exchanges(&mut self, each: &mut dyn FnMut(Exchanges)) -> Result<(), Error> {
        for lanes in &self.survey.found {
            let callers = || lanes.iter().filter(|it| it.moves_data);
            let (mut collectives, are_several) = (Vec::new(), callers().count() > 1);
            let mut note = |batch: Exchanges| {
                let list = batch.list.iter();
                let list = list.filter(|it| matches!(it.act, Act::Collective { .. }));
                collectives.extend(list.map(|it| (it.communicator, it.start_ticks)));
            };
            for found in callers().filter(|_| are_several) {
                let mut unshared = Shared::default();
                let thread = Replay::new(&self.archive, found, &mut unshared);
                check(thread.exchanges(&mut self.survey.names, &mut note))?;
            }
            let mut shared = Shared::default();
            shared.collectives = Numbering::among_threads(collectives);
            for found in callers() {
                let thread = Replay::new(&self.archive, found, &mut shared);
                check(thread.exchanges(&mut self.survey.names, each))?;
            }
        }
        Ok(())
    }

    fn damage(&self) -> Option<Warning> {
        let others = match self.survey.losses.saturating_sub(1) {
            0 => String::new(),
            more => format!(", and {more} more of its host's files are cut off or missing"),
        };
        let first = self.survey.first_loss.as_ref()?;
        let message = format!("{first}{others}; the rest is here; copy the whole archive again");
        Some(Warning::new(code::DAMAGED_INPUT, message))
    }
}
