//! Keeps what the render sampler has learnt from one sweep to the next, in the cache's folder.

use std::io::Write;
use std::path::PathBuf;

use sitemend_base::output_file;
use sitemend_browser::SamplerMemory;
use sitemend_config::render::RenderMode;

use crate::analyzer::Analyzer;
use crate::page_result::BUILD_ID;

/// Gives the sampler the last sweep's memory, as far as the site's scripts are still the same.
pub(super) async fn recall(analyzer: &Analyzer) {
    let Some(bytes) = file_of(analyzer).and_then(|file| std::fs::read(file).ok()) else { return };
    if let Ok((BUILD_ID, memory)) = postcard::from_bytes::<(&str, SamplerMemory)>(&bytes) {
        analyzer.renderer.sampler.recall(memory.checked(&analyzer.renderer.script_files).await);
    }
}

/// Returns a notice if the memory could not be stored.
pub(super) async fn store(analyzer: &Analyzer) -> Option<String> {
    let path = file_of(analyzer)?;
    let memory = analyzer.renderer.sampler.memory().checked(&analyzer.renderer.script_files).await;
    let bytes = postcard::to_stdvec(&(BUILD_ID, memory)).ok()?;
    let error = output_file::write_private(&path, |file| file.write_all(&bytes)).err()?;
    Some(format!("Could not write {}, so the next sweep renders the same samples: {error}.", path.display()))
}

/// Returns `None` unless this is a sweep of the whole site that samples. What a login shows belongs to its session.
fn file_of(analyzer: &Analyzer) -> Option<PathBuf> {
    let context = &analyzer.context;
    let samples = context.config.render.mode == RenderMode::Auto && context.plan.follows_links;
    let cache = context.plan.cache.as_ref().filter(|_| samples && !context.has_login())?;
    Some(cache.folder().join("templates"))
}
