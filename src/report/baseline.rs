//! `--baseline`

pub struct Baseline;

impl Baseline {
    pub fn read(_: &std::path::Path) -> anyhow::Result<Self> {
        anyhow::bail!("baselines are not built yet")
    }

    pub fn subtract_from(&self, _: &mut crate::findings::Report) {}
}
