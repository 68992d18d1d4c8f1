//! The names that one host uses, and what kind of thing a region is.

use ergscope_model::{Kind, NameId};

use super::definitions::{Definitions, Region};
use crate::otf2::codes::{own, paradigm, role};

#[derive(Default)]
pub struct Names {
    pub all: crate::names::Names,
    /// The first limit that was passed.
    pub excess: Option<String>,
}

impl Names {
    /// Past a limit, all names are the first.
    pub fn id(&mut self, kind: Kind, text: &str) -> NameId {
        if self.excess.is_some() {
            return NameId::default();
        }
        self.all.id(kind, text.as_bytes()).unwrap_or_else(|excess| {
            self.excess = Some(excess);
            // There has to be a first.
            let _ = self.all.id(kind, b"");
            NameId::default()
        })
    }

    pub fn kind(&self, id: NameId) -> Kind {
        self.all.kind(id)
    }
}

/// An export gives the kinds that OTF2 has no word for as the description.
fn own_kind(definitions: &Definitions, region: &Region) -> Option<Kind> {
    let description = definitions.text(region.description);
    serde_json::from_value(description.strip_prefix(own::PREFIX)?.into()).ok()
}

pub fn on_thread(definitions: &Definitions, region: &Region) -> Kind {
    let is_call = !matches!(region.role, role::LOOP | role::CODE);
    let is_like_mpi = is_call && definitions.text(region.name).starts_with("MPI_");
    match (own_kind(definitions, region), region.paradigm) {
        (Some(kind), _) if !kind.runs_on_device() => kind,
        (_, paradigm::MPI) => Kind::Mpi,
        (_, paradigm::UNKNOWN | paradigm::NONE) if is_like_mpi => Kind::Mpi,
        (_, paradigm::OPENMP) => Kind::OpenMp,
        (_, paradigm::CUDA | paradigm::HIP | paradigm::OPENCL | paradigm::OPENACC) if is_call => {
            Kind::GpuApi
        }
        (_, paradigm::COMPILER | paradigm::SAMPLING | paradigm::PTHREAD) => Kind::Function,
        _ => Kind::User,
    }
}

/// `None` for what is no work, such as Score-P's `COMPUTE IDLE`.
pub fn on_stream(definitions: &Definitions, region: &Region) -> Option<Kind> {
    match (own_kind(definitions, region), region.role) {
        (Some(kind), _) if kind.is_activity() => Some(kind),
        (_, role::ARTIFICIAL) => None,
        (_, role::DATA_TRANSFER) => Some(Kind::Copy),
        _ => Some(Kind::Kernel),
    }
}
