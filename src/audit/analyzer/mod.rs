pub mod check_page;
pub mod page_views;
