pub mod site_failure;
