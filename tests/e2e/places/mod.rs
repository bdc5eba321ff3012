//! Repairs outside a page's own document: titles, menus, widgets, custom fields and the like.

mod ghost;
mod guards;
mod wordpress;
