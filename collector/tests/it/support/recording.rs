use flamekeep_profile::upload::{SectionHead, UploadHead, decode_frame, read_upload};
use flamekeep_profile::{Amount, Frame, HOST_SERVICE, Limits, Quality, Window};

/// An upload, or a file from `--output`.
#[derive(Debug)]
pub struct Recording {
    pub head: UploadHead,
    pub sections: Vec<SectionHead>,
    /// The counters of the host as a whole, which are not among `sections`.
    pub of_host: Vec<SectionHead>,
    pub stacks: Vec<Stack>,
    /// The time that no sample stands for, which is not among `stacks`.
    pub unattributed: Vec<Stack>,
    /// Those of `wall`, whose sections are not among `sections` either.
    pub wall: Vec<Stack>,
}

pub struct Stack {
    pub window: Window,
    pub service: String,
    /// Empty unless it is of `wall`.
    pub state: String,
    pub frames: Vec<Frame>,
    /// The frames' names, each with `;` on both sides.
    pub path: String,
    pub amount: Amount,
}

impl std::fmt::Debug for Stack {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(formatter, "{} {} {:.900} {}", self.service, self.state, self.path, self.amount.samples)
    }
}

impl Recording {
    pub fn of(compressed: &[u8]) -> Self {
        Self::try_of(compressed).unwrap()
    }

    pub fn try_of(compressed: &[u8]) -> anyhow::Result<Self> {
        let text = zstd::decode_all(compressed)?;
        let upload = read_upload(&text, &Limits::default())?;
        let mut stacks = Vec::new();
        for section in &upload.sections {
            for line in &section.lines {
                let frames: Vec<Frame> = line.frames().map(decode_frame).collect();
                let path = frames.iter().fold(";".to_owned(), |path, frame| path + &frame.name + ";");
                stacks.push(Stack {
                    window: section.head.window,
                    service: section.head.service.clone(),
                    state: section.head.labels.get("state").cloned().unwrap_or_default(),
                    frames,
                    path,
                    amount: line.amount,
                });
            }
        }
        let heads = upload.sections.into_iter().map(|section| section.head);
        let heads = heads.filter(|head| head.profile_type.name != "wall");
        let (wall, stacks): (_, Vec<Stack>) = stacks.into_iter().partition(|stack| !stack.state.is_empty());
        let (of_host, sections) = heads.partition(|head| head.service == HOST_SERVICE);
        let (unattributed, stacks) = stacks.into_iter().partition(|stack| stack.path == ";[unattributed];");
        Ok(Self { head: upload.head, sections, of_host, stacks, unattributed, wall })
    }

    /// Of the stacks whose path holds `part`.
    pub fn amount(&self, part: &str) -> Amount {
        self.stacks.iter().filter(|stack| stack.path.contains(part)).map(|stack| stack.amount).sum()
    }

    pub fn share(&self, part: &str) -> f64 {
        self.amount(part).weight as f64 / self.amount("").weight as f64
    }

    #[track_caller]
    pub fn assert_share(&self, part: &str, least: f64) {
        assert!(
            self.share(part) >= least,
            "{part} has {:.3}, under {least}, of {:?}",
            self.share(part),
            self.stacks
        );
    }

    pub fn quality(&self) -> Quality {
        let mut sum = Quality::default();
        self.sections.iter().for_each(|section| sum += &section.quality);
        sum
    }

    /// The sampled time over the time that the kernel charged.
    pub fn coverage(&self) -> f64 {
        self.amount("").weight as f64 / self.quality().charged_ns as f64
    }
}
