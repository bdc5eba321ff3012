//! markdown

pub fn write(_: &crate::findings::Report, _: &mut dyn std::io::Write) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
