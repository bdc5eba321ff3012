pub mod missing_anchors;
pub mod progress;
