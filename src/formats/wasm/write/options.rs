//! What the writer can be asked for.

use crate::formats::wasm::source_map::SourceMap;

/// Which functions get new code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rewrite {
    /// Those whose gain is worth their bytes. The others keep their original code.
    #[default]
    Improved,
    /// All that can be handled, at any size, which puts the writer itself to the test.
    All,
}

/// The settings of [`write_with`](crate::formats::wasm::write_with).
#[derive(Clone, Debug)]
pub struct WriteOptions {
    pub(super) rewrite: Rewrite,
    pub(in crate::formats::wasm) source_map: Option<SourceMap>,
    pub(super) source_map_url: Option<String>,
    pub(super) threads: usize,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self { rewrite: Rewrite::Improved, source_map: None, source_map_url: None, threads: 1 }
    }
}

impl WriteOptions {
    /// Rewrites what has improved, on one thread, with no source map.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets which functions get new code.
    pub fn rewrite(self, rewrite: Rewrite) -> Self {
        Self { rewrite, ..self }
    }

    /// Sets the number of threads; 0 uses the current `rayon` pool. The result does not depend on it.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Gives the input's map. The output's is then in
    /// [`Written::source_map`](crate::formats::Written::source_map).
    pub fn source_map(self, map: SourceMap) -> Self {
        Self { source_map: Some(map), ..self }
    }

    /// Has the output say that its map is at `url`.
    pub fn source_map_url(self, url: impl Into<String>) -> Self {
        Self { source_map_url: Some(url.into()), ..self }
    }
}
