//! The plugin records an address that changes, and redirects it.

use super::{add_redirection, assert_answers, edit};
use crate::support::wordpress::WordPress;

#[test]
fn an_old_address_leads_to_where_its_page_or_term_is_now() {
    let site = WordPress::start_in("/club");
    edit(
        &site,
        "$top = make('Services'); $child = make('Boats', ['post_parent' => $top]); make('Я', ['post_parent' => $child]);
         rename_to($top, 'offers'); rename_to($child, 'yachts'); rename_to($top, 'deals');
         $racing = wp_insert_term('Racing', 'category')['term_id']; wp_insert_term('Kids', 'category', ['parent' => $racing]);
         wp_update_term($racing, 'category', ['slug' => 'races']);
         $parent = make('Gone'); make('Orphan', ['post_parent' => $parent]); wp_delete_post($parent, true);
         $paused = make('Paused'); edit($paused, ['post_status' => 'draft']);
         edit($paused, ['post_name' => 'resumed', 'post_status' => 'publish']);
         $knots = make('Knots', ['post_type' => 'post']); make('Knots quiz', ['post_type' => 'post']);
         rename_to($knots, 'ropes'); delete_post_meta($knots, '_wp_old_slug');",
    );
    assert_answers(
        &site,
        &[
            ("/club/Services", "301 /club/deals/ by sitemend"),
            ("/club/services/boats/?a=1|2&utm_source=x", "301 /club/deals/yachts/?a=1%7C2&utm_source=x by sitemend"),
            ("/club/offers/boats/%D1%8F/", "301 /club/deals/yachts/%d1%8f/ by sitemend"),
            ("/club/blog/category/racing/page/2/", "301 /club/blog/category/races/page/2/ by sitemend"),
            ("/club/gone/orphan/", "301 /club/orphan/ by sitemend"),
            ("/club/paused/", "301 /club/resumed/ by sitemend"),
            // WordPress would guess the quiz.
            ("/club/blog/knots/", "301 /club/blog/ropes/ by sitemend"),
            ("/club/gone/", "404"),
            ("/club/services/2019/", "404"),
        ],
    );
}

#[test]
fn no_record_hides_a_page_or_leads_to_a_hidden_one() {
    let site = WordPress::start();
    let rows = edit(
        &site,
        "$back = make('Back'); rename_to($back, 'forth'); rename_to($back, 'back');
         do_action('pre_post_update', $back); do_action('save_post', $back);
         rename_to(make('Reused'), 'first'); make('Reused');
         $hidden = make('Hidden'); rename_to($hidden, 'secret'); edit($hidden, ['post_status' => 'private']);
         rename_to(make('About'), 'history'); make('About', ['post_status' => 'draft']);
         $parent = make('Binned'); make('Child', ['post_parent' => $parent]); wp_trash_post($parent);
         $count = fn () => $wpdb->get_var(\"SELECT COUNT(*) FROM wp_options WHERE option_name LIKE 'sitemend%'\");
         $before = $count(); $deleted = make('Deleted'); rename_to($deleted, 'later'); wp_delete_post($deleted, true);
         return $count() - $before;",
    );
    assert_eq!(rows, 0);
    assert_answers(
        &site,
        &[
            ("/back/", "200"),
            ("/forth/", "301 /back/ by sitemend"),
            ("/reused/", "200"),
            ("/hidden/", "404"),
            ("/about/", "302 /history/ by sitemend"),
            ("/about/page/2/", "302 /history/page/2/ by sitemend"),
            ("/binned/child/", "302 /binned__trashed/child/ by sitemend"),
            ("/deleted/", "404"),
        ],
    );
}

#[test]
fn with_redirection_a_rename_is_a_rule_that_people_control() {
    let site = WordPress::start();
    add_redirection(&site);
    edit(
        &site,
        "foreach (['kept', 'off', 'edited', 'reused', 'hidden'] as $name) $ids[$name] = rename_to(make($name), \"new-$name\");
         $wpdb->update('wp_redirection_items', ['status' => 'disabled'], ['url' => '/off/']);
         $wpdb->update('wp_redirection_items', ['action_data' => '/new-kept/'], ['url' => '/edited/']);
         make('reused'); edit($ids['hidden'], ['post_status' => 'draft']);",
    );
    assert_answers(
        &site,
        &[
            ("/kept/", "301 /new-kept/ by redirection"),
            ("/off/", "404"),
            ("/edited/", "301 /new-kept/ by redirection"),
            ("/reused/", "200"),
            ("/hidden/", "404"),
        ],
    );
    let rules = "SELECT CONCAT_WS(' ', url, match_type, group_id, last_count) FROM wp_redirection_items ORDER BY id";
    let expected = ["/kept/ page 2 1", "/off/ page 2 0", "/edited/ page 2 0", "/hidden/ page 2 0"];
    assert_eq!(site.php(&format!("return $wpdb->get_col(\"{rules}\");")), serde_json::json!(expected));

    edit(
        &site,
        "wp_delete_post(get_page_by_path('new-edited')->ID, true);
         $wpdb->update('wp_redirection_items', ['url' => '/elsewhere/'], ['url' => '/kept/']);",
    );
    assert_answers(&site, &[("/edited/", "301 /new-kept/ by redirection"), ("/kept/", "404")]);

    edit(
        &site,
        "rename_to(make('circle'), 'round');
         $wpdb->insert('wp_redirection_items', ['url' => '/round/', 'action_data' => '/circle/', 'action_code' => 302]);",
    );
    assert_answers(&site, &[("/circle/", "404")]);
}
