pub mod placeholder_pages;
pub mod probe;
pub mod revived_urls;
pub mod sitemap_failure;
pub mod unread_pages;
