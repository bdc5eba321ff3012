//! What a deploy may do to a page.

use std::hash::BuildHasher;

use fastrand::Rng;
use rustc_hash::FxBuildHasher;

use super::document::MutableDocument;

const UTILITIES: [&str; 12] = [
    "flex",
    "px-4",
    "py-2",
    "mt-3",
    "text-sm",
    "font-medium",
    "rounded-lg",
    "bg-slate-100",
    "hover:underline",
    "md:w-1/2",
    "items-center",
    "truncate",
];
const OTHER_WORDS: [&str; 12] = [
    "quick",
    "overview",
    "account",
    "details",
    "latest",
    "explore",
    "members",
    "guide",
    "start",
    "options",
    "full",
    "reference",
];
const OTHER_LABELS: [&str; 6] = ["Subscribe", "Delete account", "Download the app", "Buy", "Donate", "Share feedback"];
const OTHER_NOUNS: [&str; 4] = ["followers", "downloads", "Copyright", "in stock"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mutation {
    HashedClasses,
    UtilityClasses,
    ChangedIds,
    NewWrappers,
    Reordering,
    RewordedLabels,
    Rehydration,
    AbVariant,
    Decoys,
    ThreeAtOnce,
    Removal,
    DecoyInItsPlace,
    ExactTwin,
}

use Mutation::*;

impl Mutation {
    /// After these, the element is still there to be found.
    pub(super) const SURVIVABLE: [Self; 10] = [
        HashedClasses,
        UtilityClasses,
        ChangedIds,
        NewWrappers,
        Reordering,
        RewordedLabels,
        Rehydration,
        AbVariant,
        Decoys,
        ThreeAtOnce,
    ];
    /// After these, giving up is right.
    pub(super) const TRAPS: [Self; 3] = [Removal, DecoyInItsPlace, ExactTwin];
}

pub(super) struct Deploy {
    pub document: MutableDocument,
    pub target: usize,
    pub is_value: bool,
    pub random: Rng,
}

impl Deploy {
    /// Every mutation also takes away the classes or the ids, as a selector would otherwise still match.
    pub(super) fn apply(&mut self, mutation: Mutation) {
        self.mutate(mutation);
        if !matches!(mutation, HashedClasses | UtilityClasses | ChangedIds) {
            let classes = self.pick(&[HashedClasses, UtilityClasses]);
            [classes, ChangedIds].into_iter().for_each(|mutation| self.mutate(mutation));
        }
        if self.is_value {
            for node in self.document.within(self.target) {
                let digit = self.random.u8(1..10).to_string();
                self.document.nodes[node].text = self.document.nodes[node].text.replace(char::is_numeric, &digit);
            }
        }
    }

    fn mutate(&mut self, mutation: Mutation) {
        match mutation {
            HashedClasses => self.hash_classes(),
            UtilityClasses => self.use_utilities(),
            ChangedIds => self.change_ids(),
            NewWrappers => self.add_wrappers(),
            Reordering => self.reorder(),
            RewordedLabels => self.reword_labels(),
            Rehydration => self.rehydrate(),
            AbVariant => self.vary(),
            Decoys => self.add_decoys(),
            ThreeAtOnce => {
                let mut kinds = [NewWrappers, Reordering, RewordedLabels, Rehydration, AbVariant, Decoys];
                self.random.shuffle(&mut kinds);
                kinds[..3].iter().for_each(|kind| self.mutate(*kind));
            }
            Removal => {
                let around = self.document.ancestors(self.target);
                let with_its_box = around.len() > 2 && self.random.bool();
                self.document.remove(if with_its_box { around[0] } else { self.target });
            }
            DecoyInItsPlace => {
                self.add_decoys();
                self.document.remove(self.target);
            }
            ExactTwin => {
                let twin = self.document.copy(self.target);
                self.put_beside(twin);
            }
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn elements(&self) -> Vec<usize> {
        let within = self.document.within(self.document.body()).into_iter().skip(1);
        within.filter(|node| !self.document.nodes[*node].name.is_empty()).collect()
    }

    fn named(&self, names: &[&str]) -> Vec<usize> {
        self.elements().into_iter().filter(|node| names.contains(&&*self.document.nodes[*node].name)).collect()
    }

    fn hash_classes(&mut self) {
        let (salt, style) = (self.random.u64(..), self.random.u8(..3));
        let hashed = |class: &str| match (style, hash(salt, class)) {
            (0, hash) => format!("css-{}", hash.to_lowercase()),
            (1, hash) => format!("sc-{hash}"),
            (_, hash) => format!("Page_{class}__{hash}"),
        };
        for node in &mut self.document.nodes {
            node.change("class", |classes| classes.split_whitespace().map(hashed).collect::<Vec<_>>().join(" "));
        }
    }

    fn use_utilities(&mut self) {
        for node in self.elements() {
            let classes: Vec<&str> = (0..self.random.usize(..5)).map(|_| self.pick(&UTILITIES)).collect();
            self.document.nodes[node].set("class", classes.join(" "));
        }
    }

    fn change_ids(&mut self) {
        let (salt, style) = (self.random.u64(..), self.random.u8(..3));
        let changed = |id: &str| match style {
            0 => format!(":r{}:", hash(salt, id)),
            1 => format!("el-{}", hash(salt, id)),
            _ => format!("new-{id}"),
        };
        for node in &mut self.document.nodes {
            for name in ["id", "for", "aria-labelledby", "aria-controls"] {
                node.change(name, |ids| ids.split_whitespace().map(changed).collect::<Vec<_>>().join(" "));
            }
        }
    }

    fn add_wrappers(&mut self) {
        let boxes = self.named(&["div", "form", "ul", "table", "section", "p", "a", "input", "button"]);
        let some: Vec<usize> = boxes.into_iter().filter(|_| self.random.u8(..4) == 0).collect();
        for node in some.into_iter().chain([self.target, self.target]) {
            let tag = match &*self.document.nodes[node].name {
                "td" | "th" | "li" | "dt" | "dd" => continue,
                "div" | "form" | "ul" | "table" | "section" | "p" | "h1" | "h2" | "h3" => "div",
                _ => "span",
            };
            let wrapper = self.document.element(tag, &[("class", "layout-inner")]);
            self.document.wrap(node, wrapper);
        }
    }

    /// Shuffles one of the three nearest lists of boxes around the target. Words within a sentence keep their order.
    fn reorder(&mut self) {
        let nodes = &self.document.nodes;
        let is_list = |node: &usize| {
            let children = || nodes[*node].children.iter().map(|child| &nodes[*child]);
            children().all(|child| child.text.trim().is_empty())
                && children().filter(|child| !child.name.is_empty()).count() > 1
        };
        let lists: Vec<usize> = self.document.ancestors(self.target).into_iter().filter(is_list).take(3).collect();
        if let Some(list) = self.random.choice(lists) {
            self.random.shuffle(&mut self.document.nodes[list].children);
        }
    }

    fn reword_labels(&mut self) {
        let others = self.named(&["a", "button", "input", "select"]);
        let others: Vec<usize> =
            others.into_iter().filter(|node| *node != self.target && self.random.u8(..5) == 0).collect();
        for node in others.into_iter().chain([self.target]) {
            let (style, word, place) = (self.random.u8(..6), self.pick(&OTHER_WORDS), self.random.usize(..));
            let is_value = self.is_value && node == self.target;
            self.relabel(node, &|label| {
                let mut words: Vec<&str> = label.split_whitespace().collect();
                let place = place % words.len();
                match style {
                    0 => label.to_uppercase(),
                    1 => format!("{label} now →"),
                    2 => format!("See {}", label.to_lowercase()),
                    3 => format!("{label} {word}"),
                    5 if !is_value => format!("Your {word}"),
                    _ if words[place].contains(char::is_numeric) => format!("{word} {label}"),
                    _ => {
                        words[place] = word;
                        words.join(" ")
                    }
                }
            });
        }
    }

    /// Changes what the element is called, wherever that is written.
    fn relabel(&mut self, node: usize, change: &dyn Fn(&str) -> String) {
        let change = |label: &str| if label.trim().is_empty() { label.into() } else { change(label) };
        let own = &mut self.document.nodes[node];
        let is_button = matches!(own.get("type"), Some("submit" | "button"));
        for name in ["aria-label", "placeholder", "title"].into_iter().chain(is_button.then_some("value")) {
            own.change(name, change);
        }
        let id = own.get("id").map(String::from);
        let label = self.document.nodes.iter().position(|label| id.is_some() && label.get("for") == id.as_deref());
        let texts = self.document.within(label.unwrap_or(node));
        if let Some(text) = texts.into_iter().find(|text| !self.document.nodes[*text].text.trim().is_empty()) {
            self.document.nodes[text].text = change(&self.document.nodes[text].text);
        }
    }

    /// As a framework would build the page anew: its own attributes, spans around text, buttons for inputs.
    fn rehydrate(&mut self) {
        let scope = format!("data-v-{:08x}", self.random.u32(..));
        for node in self.elements() {
            let own = &mut self.document.nodes[node];
            own.set(&scope, "");
            own.set("data-key", self.random.u16(..).to_string());
            own.attributes.retain(|(name, _)| !matches!(name.as_str(), "accesskey" | "style" | "onclick"));
            if own.name == "input" && own.get("type") == Some("submit") {
                own.name = "button".into();
                let label = own.get("value").unwrap_or_default().to_owned();
                own.attributes.retain(|(name, _)| name != "value");
                let label = self.document.text(&label);
                self.document.insert(node, 0, label);
            }
            if matches!(&*self.document.nodes[node].name, "a" | "button" | "label") {
                for child in self.document.nodes[node].children.clone() {
                    let span = self.document.element("span", &[]);
                    self.document.wrap(child, span);
                }
            }
        }
    }

    /// A banner, tagged links, a pitch beside the target, and a few blocks fewer.
    fn vary(&mut self) {
        for link in self.named(&["a"]) {
            self.document.nodes[link].change("href", |href| {
                let (address, fragment) = href.split_at(href.find('#').unwrap_or(href.len()));
                let mark = if address.contains('?') { '&' } else { '?' };
                if address.is_empty() { href.into() } else { format!("{address}{mark}utm_content=b{fragment}") }
            });
        }
        let around = self.document.ancestors(self.target);
        for block in self.named(&["p", "li"]) {
            if block != self.target && !around.contains(&block) && self.random.u8(..8) == 0 {
                self.document.remove(block);
            }
        }
        self.document.nodes[self.target].set("data-variant", "b");
        let mut pitch = |tag: &str, attributes: &[(&str, &str)], text: &str| {
            let (element, text) = (self.document.element(tag, attributes), self.document.text(text));
            self.document.insert(element, 0, text);
            element
        };
        let banner =
            [pitch("p", &[], "Join 12,000 readers this spring"), pitch("a", &[("href", "/offer")], "Get started")];
        let beside = pitch("button", &[("type", "button")], "Try the new look");
        banner.into_iter().for_each(|part| self.document.insert(self.document.body(), 0, part));
        self.put_beside(beside);
    }

    /// Two copies of the target's markup: one beside it with another label and purpose, and one elsewhere with the
    /// same label and another purpose, under a heading of its own.
    fn add_decoys(&mut self) {
        let (near, far) = (self.document.copy(self.target), self.document.copy(self.target));
        for (decoy, other) in [(near, "promo"), (far, "partner")] {
            let own = &mut self.document.nodes[decoy];
            own.change("href", |_| format!("/{other}/"));
            ["id", "name"].into_iter().for_each(|name| own.change(name, |_| other.into()));
        }
        let label =
            if self.is_value { format!("42 {}", self.pick(&OTHER_NOUNS)) } else { self.pick(&OTHER_LABELS).into() };
        self.document.nodes[near].children.clear();
        let text = self.document.text(&label);
        if self.document.nodes[near].name != "input" {
            self.document.insert(near, 0, text);
        }
        self.relabel(near, &|_| label.clone());
        // A field's label is outside it, and was not copied.
        if matches!(&*self.document.nodes[near].name, "input" | "select" | "textarea") {
            self.document.nodes[near].set("aria-label", label);
        }
        self.put_beside(near);

        let is_in_form =
            self.document.ancestors(self.target).iter().any(|outer| self.document.nodes[*outer].name == "form");
        let form = self.document.element(if is_in_form { "form" } else { "aside" }, &[("action", "/partner/")]);
        let (heading, title) = (self.document.element("h2", &[]), self.document.text("Offers from partner shops"));
        self.document.insert(heading, 0, title);
        [heading, far].into_iter().for_each(|part| self.document.insert(form, usize::MAX, part));
        let end = self.pick(&[0, usize::MAX]);
        self.document.insert(self.document.body(), end, form);
    }

    fn put_beside(&mut self, node: usize) {
        let ((parent, place), space) = (self.document.place(self.target), self.document.text(" "));
        let is_after = self.random.bool();
        self.document.insert(parent, place + usize::from(is_after), node);
        self.document.insert(parent, place + 1, space);
    }
}

/// Six letters and digits.
fn hash(salt: u64, name: &str) -> String {
    let mut random = Rng::with_seed(FxBuildHasher.hash_one((salt, name)));
    (0..6).map(|_| random.alphanumeric()).collect()
}
