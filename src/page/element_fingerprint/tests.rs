use super::unique_selector::selector_for;
use super::{ElementFingerprint, ElementNotFound};
use crate::{Page, Selector};

/// Fingerprints `.x` in the first page, and gives the selector of what is found in the second.
fn healed(is_value: bool, before: &str, after: &str) -> Result<String, ElementNotFound> {
    let (before, after) = (Page::sample(before), Page::sample(after));
    let element = before.select(&Selector::from_static(".x"))[0];
    let fingerprint =
        if is_value { ElementFingerprint::of_value(element) } else { ElementFingerprint::of_control(element) };
    let stored: ElementFingerprint = serde_json::from_str(&serde_json::to_string(&fingerprint).unwrap()).unwrap();
    stored.find(&after, &|element| !element.is_hidden()).map(|found| selector_for(found.element))
}

#[test]
fn a_button_is_found_under_another_class_or_wording_but_not_in_another_buttons_place() {
    let form = |buttons: &str| {
        format!(
            "<h1>Shop</h1><form action=/s><label>Product <input name=q></label>{buttons}</form><a href=/tips>Search tips</a>"
        )
    };
    let before = form("<button class=x>Search</button><button type=button>Help</button>");
    for (buttons, expected) in [
        ("<button type=button>Help</button><div><button class=go>Search</button></div>", Ok(".go")),
        ("<button class='css-1x2y3z go'>Find now</button><button type=button>Help</button>", Ok(".go")),
        ("<button class=go>Search products</button><button type=button>Help</button>", Ok(".go")),
        ("<input type=submit value=Search id=go><button type=button>Help</button>", Ok("#go")),
        ("<button type=button>Help</button>", Err(ElementNotFound::Gone)),
        ("<button class=go>Delete account</button><button type=button>Help</button>", Err(ElementNotFound::Gone)),
        ("<button class=go>Clear search</button><button type=button>Help</button>", Err(ElementNotFound::Gone)),
        ("<button hidden>Search</button><button type=button>Help</button>", Err(ElementNotFound::Gone)),
        ("<button class=a>Search</button><button class=b>Search</button>", Err(ElementNotFound::Ambiguous)),
    ] {
        assert_eq!(healed(false, &before, &form(buttons)), expected.map(String::from), "{buttons}");
    }
}

#[test]
fn a_rows_button_follows_its_row_and_goes_with_it() {
    let list = |rows: &[(&str, &str)]| {
        let row = |(name, class): &(&str, &str)| {
            format!("<li><b>{name}</b> in stock <button class={class}>Add to cart</button>")
        };
        format!("<h1>Shop</h1><ul>{}</ul>", rows.iter().map(row).collect::<String>())
    };
    let before = list(&[("Tripod", "b"), ("Lens", "x"), ("Strap", "b")]);
    assert_eq!(healed(false, &before, &list(&[("Lens", "it"), ("Strap", "c"), ("Tripod", "c")])), Ok(".it".into()));
    assert!(healed(false, &before, &list(&[("Tripod", "c"), ("Strap", "c")])).is_err());
    assert!(healed(false, &before, &list(&[("Tripod", "c"), ("Flash", "c"), ("Strap", "c")])).is_err());
}

#[test]
fn a_field_is_known_by_its_label_or_its_name_and_a_password_goes_only_to_a_password_field() {
    let before = "<form><label for=a>E-mail</label><input id=a name=mail><label>Password <input class=x type=password name=pw></label></form>";
    let after = |field: &str| before.replace("<input class=x type=password name=pw>", field);
    assert_eq!(healed(false, before, &after("<input type=password name=secret>")), Ok("input[name='secret']".into()));
    assert_eq!(healed(false, before, &after("<input name=pw>")), Err(ElementNotFound::Gone));
}

#[test]
fn a_namesake_in_another_section_and_a_box_around_another_value_are_not_it() {
    let before = "<nav><p class=x>12 models</p></nav><p>Our range of cameras.</p>";
    let after = "<aside><h2>Partner shops</h2><p>40 models</p></aside><nav></nav><p>Our range of cameras.</p>";
    assert_eq!(healed(true, before, after), Err(ElementNotFound::Gone));
    let line = |value: &str| format!("<h1>Shop</h1><p>{value} camera models in stock</p><p>Our range.</p>");
    assert_eq!(healed(true, &line("<b class=x>12</b>"), &line("<b>42 followers</b>")), Err(ElementNotFound::Gone));
}

#[test]
fn a_value_is_known_by_its_caption_whatever_it_shows() {
    let before = "<h1>Models</h1><p><b class=x>1,204</b> models · <b>31</b> brands<p>Verified <time>3 May 2030</time>";
    let after =
        "<h1>Models</h1><p><i class=n>32</i> brands · <i class=m>1,300</i> models<p>Verified <time>9 June 2030</time>";
    assert_eq!(healed(true, before, after), Ok(".m".into()));
    assert!(healed(true, before, &after.replace("<i class=m>1,300</i> models", "")).is_err());

    let before = "<dl><dt>Published<dd>1 May 2020<dt>Verified<dd class=x>3 May 2030</dl>";
    assert_eq!(
        healed(true, before, "<dl><dt>Checked<dd class=v>4 June 2030<dt>Published<dd>1 May 2020</dl>"),
        Ok(".v".into())
    );
    assert_eq!(healed(true, before, "<dl><dt>Published<dd>1 May 2020</dl>"), Err(ElementNotFound::Gone));
}

#[test]
fn a_button_that_became_an_icon_is_known_by_its_label() {
    let before = "<h1>Shop</h1><form action=/s><label>Product <input name=q></label>\
        <button class='x btn btn-primary' name=go type=submit>Search</button></form><p>Prices include tax.";
    let after = |button: &str| {
        format!(
            "<header><h1>Shop</h1></header><div><form action=/s><input name=q placeholder=Product>{button}</form></div>"
        )
    };
    let icon = |attributes: &str| after(&format!("<button id=it {attributes}><svg><path d='M0 0'/></svg></button>"));
    assert_eq!(healed(false, before, &icon("aria-label=Search")), Ok("#it".into()));
    assert_eq!(healed(false, before, &icon("aria-label=Clear")), Err(ElementNotFound::Gone));
}
