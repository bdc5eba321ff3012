//! What WordPress knows proves a move, or makes a candidate.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{add_redirection, answer, edit, post_with};
use crate::healing::wordpress::project;
use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;
use crate::support::wordpress::WordPress;

/// Heals, and checks the first candidate of each link that is left. It must be the same after another sweep.
#[track_caller]
fn assert_healed(site: &WordPress, project: &Project, repointed: &[(&str, &str, &str)], offered: &[(&str, &str)]) {
    let path = |address: &Value| address.as_str().unwrap_or_default().replace(&site.url, "/");
    let healed = project.json(&["heal"]);
    let edits = healed["changes"].as_array().unwrap().iter().flat_map(|change| change["edits"].as_array().unwrap());
    let edits: BTreeMap<_, _> = edits.map(|edit| (path(&edit["old"]), edit)).collect();
    assert_eq!(edits.len(), repointed.len(), "{edits:#?}");
    for (old, new, evidence) in repointed {
        let edit = edits.get(*old).unwrap_or_else(|| panic!("{old} is not among {edits:#?}"));
        assert!(path(&edit["new"]) == *new && edit["evidence"].as_str().unwrap().contains(evidence), "{edit:#}");
    }
    for _ in 0..2 {
        let bugs = project.json(&["bugs"]);
        let left = bugs["bugs"].as_array().unwrap().iter().flat_map(|bug| bug["occurrences"].as_array().unwrap());
        let left = left.filter(|one| one["proven"] == false && !edits.contains_key(&path(&one["key"])));
        let left: BTreeMap<_, _> = left.map(|one| (path(&one["key"]), path(&one["candidates"][0]["url"]))).collect();
        assert_eq!(left, offered.iter().map(|(old, new)| (old.to_string(), new.to_string())).collect());
        project.sweep();
    }
}

fn holding_project(site: &WordPress) -> Project {
    let project = project(site, "[rules]\nenable = ['moved-link']");
    project.write("sitemend.toml", project.read("sitemend.toml").replace("'unlink'", "'hold'"));
    project
}

#[test]
fn an_id_or_a_slug_is_proof_only_if_the_rest_of_the_address_fits() {
    let site = WordPress::start();
    let ids = edit(
        &site,
        "$ids = ['gifts' => make('Gift vouchers', ['post_name' => 'presents']), 'other' => make('Weather'),
             'fees' => make('Fees', ['post_name' => 'berths']), 'fees2' => make('Fees', ['post_name' => 'dues']),
             'soon' => make('Season', ['post_name' => 'last-year', 'post_type' => 'post']),
             'tag' => wp_insert_term('Juniors', 'post_tag', ['slug' => 'youth'])['term_id']];
         wp_set_post_tags(make('Tides', ['post_type' => 'post']), [$ids['tag']]);
         make('Regatta', ['post_type' => 'post']);
         make('Overview', ['post_parent' => make('Training')]);
         make('Season', ['post_type' => 'post', 'post_status' => 'future', 'post_date' => '2100-01-01 00:00:00']);
         make('People', ['guid' => home_url('/crew/')]);
         make('Ropes', ['post_type' => 'post', 'guid' => home_url('/blog/knots/')]); make('Knots quiz', ['post_type' => 'post']);
         return $ids;",
    );
    let link = |path: &str, kind: &str, name: &str| {
        format!("<a href=\"{path}\" data-type=\"{kind}\" data-id=\"{}\">this</a> ", ids[name])
    };
    let with_ids = [
        link("/gift-vouchers/?a=1", "page", "gifts"),
        link("/blog/tag/juniors/", "post_tag", "tag"),
        link("/copied/", "page", "other"),
        link("/mistyped/", "post", "other"),
        link("/fees/", "page", "fees"),
        link("/fees/", "page", "fees2"),
        link("/blog/season/", "post", "soon"),
    ];
    let bare = ["/2019/03/tides/", "/2018/05/regatta/", "/services/overview/", "/crew/", "/blog/knots/"];
    let bare = bare.map(|path| format!("<a href=\"{path}\">that</a> "));
    post_with(&site, "links", &format!("<p>{}{}</p>", with_ids.concat(), bare.concat()));
    let project = holding_project(&site);
    project.sweep();
    assert_healed(
        &site,
        &project,
        &[
            ("/gift-vouchers/?a=1", "/presents/?a=1", "the link has its id"),
            ("/blog/tag/juniors/", "/blog/tag/youth/", "the link has its id"),
            ("/2019/03/tides/", "/blog/tides/", "the slug and the date"),
            ("/crew/", "/people/", "first published it at the old address"),
            ("/blog/knots/", "/blog/ropes/", "first published it at the old address"),
        ],
        &[
            ("/copied/", "/weather/"),
            ("/mistyped/", ""),
            ("/fees/", "/dues/"),
            ("/blog/season/", "/blog/last-year/"),
            ("/2018/05/regatta/", "/blog/regatta/"),
            ("/services/overview/", "/training/overview/"),
        ],
    );
    assert_eq!(answer(&site, "/blog/knots/"), "301 /blog/ropes/ by sitemend");
    // Later releases of WordPress guess at the page.
    assert!(["404", "301 /training/overview/ by WordPress"].contains(&&*answer(&site, "/services/overview/")));
    project.json(&["bugs", "accept", "--target", "/services/overview/"]);
    assert_eq!(answer(&site, "/services/overview/"), "301 /training/overview/ by sitemend");
}

#[test]
fn the_media_library_and_redirections_rules_are_evidence() {
    let site = WordPress::start();
    add_redirection(&site);
    let ids = edit(
        &site,
        "make('Membership'); make('Offers');
         foreach ([['/join.html', '/v2/join/', 301], ['/v2/join/', '/membership/', 301], ['/sale', '/offers/', 302],
             ['/dropped/', '/', 301]] as [$url, $action_data, $action_code]) {
             $wpdb->insert('wp_redirection_items', compact('url', 'action_data', 'action_code'));
         }
         return [upload('risks.pdf', '2021/07'), upload('boat.gif', '2021/08'), upload('handbook.pdf', '2021/09')];",
    );
    // Its tables stay, and nothing serves them.
    site.remove_plugin("redirection");
    let (old, now) = (
        |name: &str| format!("/wp-content/uploads/2019/03/{name}"),
        |name: &str| format!("/wp-content/uploads/2021/{name}"),
    );
    let [risks, boat, harbour, handbook] = ["risks.pdf", "boat-640x480.gif", "harbour.gif", "handbook.pdf"].map(old);
    let html = format!(
        "<!-- wp:file {{\"id\":{0},\"href\":\"{risks}\"}} --><div class=\"wp-block-file\"><a href=\"{risks}\">Risks</a></div><!-- /wp:file -->\
         <p><img src=\"{boat}\" alt=\"\" class=\"wp-image-{1}\"> <img src=\"{harbour}\" alt=\"\" class=\"wp-image-{0}\"> <a href=\"{handbook}\">a</a> \
         <a href=\"/join.html\">b</a> <a href=\"/sale/\">c</a> <a href=\"/dropped/\">d</a></p>",
        ids[0], ids[1]
    );
    let post = post_with(&site, "links", &html);
    let project = holding_project(&site);
    project.sweep();
    assert_healed(
        &site,
        &project,
        &[
            (&risks, &now("07/risks.pdf"), "its id and its name"),
            (&boat, &now("08/boat.gif"), "its id and its name"),
            ("/join.html", "/membership/", "a rule in Redirection"),
        ],
        &[(&harbour, ""), (&handbook, &now("09/handbook.pdf")), ("/sale/", "/offers/"), ("/dropped/", "")],
    );
    assert!(!site.content(post).contains(&risks));
}
