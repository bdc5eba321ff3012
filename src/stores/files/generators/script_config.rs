//! Reads the plain values of a config that is written in JavaScript or TypeScript, without running it.
//!
//! It follows constants, spreads and relative imports. Whatever needs more than that is [`ScriptValue::Code`], so that a
//! caller can tell a setting that is not there from one that it cannot know.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::file_tree::FileTree;
use super::paths;
use super::script_tokens::{ScriptToken, tokenize};

use ScriptToken::{Group, LineBreak, Mark, Pattern, Text, Word};

const MAX_BYTES: usize = 1 << 20;
const MAX_FILES: usize = 100;
/// How deep values, constants and imports may lead into each other.
const MAX_DEPTH: usize = 48;
/// How many tokens are looked at for one config. Constants that repeat each other would double the work at each step.
const MAX_STEPS: usize = 2_000_000;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum ScriptValue {
    /// `null`, `undefined`, or a key that is not there.
    Unset,
    Flag(bool),
    Text(String),
    /// The source of a regular expression.
    Pattern(String),
    List(Vec<ScriptValue>),
    /// An object is open if code may give it further keys.
    Object {
        entries: Vec<(String, ScriptValue)>,
        is_open: bool,
    },
    /// A call, with the last word of what is called.
    Call {
        name: String,
        arguments: Vec<ScriptValue>,
    },
    /// A function, with what it returns.
    Function(Box<ScriptValue>),
    /// Only running the script would tell.
    Code,
}

impl ScriptValue {
    pub(super) fn get(&self, key: &str) -> &Self {
        match self {
            Self::Object { entries, is_open } => match entries.iter().rfind(|(name, _)| name == key) {
                Some((_, value)) => value,
                None if *is_open => &Self::Code,
                None => &Self::Unset,
            },
            Self::Unset | Self::Flag(_) | Self::Text(_) => &Self::Unset,
            _ => &Self::Code,
        }
    }

    pub(super) fn is_set(&self) -> bool {
        *self != Self::Unset
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Returns the text, or `default` if it is not set, or `None` if it cannot be known.
    pub(super) fn text_or<'v>(&'v self, default: &'v str) -> Option<&'v str> {
        if self.is_set() { self.text() } else { Some(default) }
    }

    pub(super) fn flag_or(&self, default: bool) -> Option<bool> {
        match self {
            Self::Flag(flag) => Some(*flag),
            Self::Unset => Some(default),
            _ => None,
        }
    }

    /// Returns a list's items. Any other value that is set is a list of one.
    pub(super) fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            Self::Unset => &[],
            other => std::slice::from_ref(other),
        }
    }

    /// Returns a list of texts, or `default` if it is not set, or `None` if an item cannot be known.
    pub(super) fn texts_or<'v>(&'v self, default: &[&'v str]) -> Option<Vec<&'v str>> {
        if self.is_set() { self.items().iter().map(Self::text).collect() } else { Some(default.into()) }
    }

    /// Returns all of an object's entries, or `None` if there may be others.
    pub(super) fn entries(&self) -> Option<&[(String, Self)]> {
        match self {
            Self::Object { entries, is_open: false } => Some(entries),
            Self::Unset => Some(&[]),
            _ => None,
        }
    }

    /// Takes a config out of the function that returns it, and out of calls such as `defineConfig(…)`.
    fn unwrapped(self) -> Self {
        match self {
            Self::Function(returned) => returned.unwrapped(),
            Self::Call { name, mut arguments } if arguments.len() == 1 && is_wrapper(&name) => {
                arguments.remove(0).unwrapped()
            }
            other => other,
        }
    }
}

/// Whether a function of this name hands on the config that it is given. Those of themes and plugins, such as
/// `withMermaid`, add to it, and leave its folders and addresses alone.
fn is_wrapper(name: &str) -> bool {
    name.starts_with("define") || name.starts_with("with")
}

/// One file of a config.
pub(super) struct ScriptConfig<'f> {
    files: &'f FileTree,
    folder: PathBuf,
    tokens: Vec<ScriptToken>,
}

impl<'f> ScriptConfig<'f> {
    /// Reads a file. One that is missing, too long or not understood has only [`ScriptValue::Code`] to give.
    pub(super) fn open(files: &'f FileTree, file: &Path) -> Self {
        let tokens = files.text(file).filter(|text| text.len() <= MAX_BYTES).and_then(|text| tokenize(&text));
        Self { files, folder: paths::folder_of(file).into(), tokens: tokens.unwrap_or_default() }
    }

    /// Returns what the file exports by default.
    pub(super) fn settings(&self) -> ScriptValue {
        ScriptScope::of(self, &Cell::new(0)).export("default", 0).unwrapped()
    }

    /// Returns the value of a constant, which is unset if the file has none of that name.
    pub(super) fn constant(&self, name: &str) -> ScriptValue {
        let steps = Cell::new(0);
        let scope = ScriptScope::of(self, &steps);
        if scope.bindings.contains_key(name) { scope.named(name, 0).unwrapped() } else { ScriptValue::Unset }
    }

    /// Returns the arguments of every call of a method, wherever it stands.
    pub(super) fn calls(&self, method: &str) -> Vec<Vec<ScriptValue>> {
        let steps = Cell::new(0);
        let scope = ScriptScope::of(self, &steps);
        let mut calls = Vec::new();
        visit(&self.tokens, &mut |rest| {
            if let [Mark("."), Word(name), Group('(', arguments), ..] = rest
                && name == method
            {
                calls.push(scope.list(arguments, 0));
            }
        });
        calls
    }

    /// Whether a name or a string is in the code, and not only in a comment.
    pub(super) fn mentions(&self, name: &str) -> bool {
        let mut is_found = false;
        visit(&self.tokens, &mut |rest| is_found |= matches!(rest, [Word(word) | Text(word), ..] if word == name));
        is_found
    }

    /// Returns this file and those of the project that it imports, at any depth.
    pub(super) fn with_imported_files(self) -> Vec<Self> {
        let (mut scripts, mut seen, mut next) = (vec![self], HashSet::new(), 0);
        while let Some(script) = scripts.get(next).filter(|_| scripts.len() < MAX_FILES) {
            let (files, imported) =
                (script.files, script.modules().into_iter().filter_map(|name| script.module_file(name)));
            let new: Vec<PathBuf> = imported.filter(|file| seen.insert(file.clone())).take(MAX_FILES).collect();
            scripts.extend(new.iter().map(|file| Self::open(files, file)));
            next += 1;
        }
        scripts
    }

    /// Lists the packages that the file imports or requires.
    pub(super) fn packages(&self) -> Vec<&str> {
        self.modules().into_iter().filter(|module| !module.starts_with('.')).collect()
    }

    fn modules(&self) -> Vec<&str> {
        let mut modules = Vec::new();
        visit(&self.tokens, &mut |rest| match rest {
            [Word(word), Text(module), ..] if word == "from" => modules.push(module.as_str()),
            [Word(word), Group('(', arguments), ..] if word == "require" || word == "import" => {
                if let [Text(module)] = arguments.as_slice() {
                    modules.push(module);
                }
            }
            _ => {}
        });
        modules
    }

    /// Finds the file that a relative import names.
    fn module_file(&self, module: &str) -> Option<PathBuf> {
        // TypeScript names a `.ts` file by the `.js` that it becomes.
        let stem = module.strip_suffix(".js").unwrap_or(module);
        let endings = ["", ".js", ".ts", ".mjs", ".mts", ".cjs", "/index.js", "/index.ts"];
        let mut files = endings.iter().map(|ending| paths::joined(&self.folder, format!("{stem}{ending}")));
        files.find(|file| module.starts_with('.') && self.files.is_file(file))
    }
}

/// Calls `action` with the tokens from each one on, at every depth.
fn visit<'t>(tokens: &'t [ScriptToken], action: &mut impl FnMut(&'t [ScriptToken])) {
    for (at, token) in tokens.iter().enumerate() {
        action(&tokens[at..]);
        if let Group(_, inner) = token {
            visit(inner, action);
        }
    }
}

enum ScriptBinding<'s> {
    Expression(&'s [ScriptToken]),
    Import {
        module: &'s str,
        name: &'s str,
    },
    /// The name is declared twice, or gets another value later.
    Ambiguous,
}

/// The names of one file. Blocks are not told apart, so a name that two of them declare is unknown.
struct ScriptScope<'s> {
    script: &'s ScriptConfig<'s>,
    bindings: HashMap<&'s str, ScriptBinding<'s>>,
    /// The keys of each name that a later statement may change.
    changed_keys: HashMap<&'s str, Vec<&'s str>>,
    steps: &'s Cell<usize>,
}

impl<'s> ScriptScope<'s> {
    fn of(script: &'s ScriptConfig<'s>, steps: &'s Cell<usize>) -> Self {
        let mut scope = Self { script, bindings: HashMap::new(), changed_keys: HashMap::new(), steps };
        let mut previous: Option<&ScriptToken> = None;
        visit(&script.tokens, &mut |rest| {
            if scope.spend(1) {
                scope.note_statement(rest, previous);
            }
            previous = rest.first();
        });
        scope
    }

    fn spend(&self, steps: usize) -> bool {
        self.steps.set(self.steps.get() + steps);
        self.steps.get() <= MAX_STEPS
    }

    fn note_statement(&mut self, rest: &'s [ScriptToken], previous: Option<&ScriptToken>) {
        let follows = |words: &[&str]| matches!(previous, Some(Word(word)) if words.contains(&word.as_str()));
        match rest {
            [Word(export), Word(default), value @ ..] if export == "export" && default == "default" => {
                self.bind_statement("default", value);
            }
            [Word(module), Mark("."), Word(exports), Mark("="), value @ ..]
                if module == "module" && exports == "exports" =>
            {
                self.bind_statement("default", value);
            }
            [Word(module), Mark("."), Word(exports), Mark("."), Word(name), Mark("="), value @ ..]
                if module == "module" && exports == "exports" =>
            {
                self.bind_statement(name, value);
            }
            [Word(function), Word(name), Group('(', _), ..] if function == "function" => {
                self.bind_statement(name, rest)
            }
            [Word(import), names, Word(from), Text(module), ..] if import == "import" && from == "from" => {
                self.bind_imports(names, module);
            }
            [Word(name), after @ ..] if follows(&["const", "let", "var"]) => {
                // A type may stand between the name and its value.
                let declared = statement(after);
                match declared.iter().position(|token| *token == Mark("=")) {
                    Some(at) => self.bind_statement(name, &after[at + 1..]),
                    None => self.bind(name, ScriptBinding::Ambiguous),
                }
                self.spend(declared.len());
            }
            [Word(assign), Group('(', arguments), ..] if assign == "assign" => {
                if let [Word(name), ..] = arguments.as_slice() {
                    self.bind(name, ScriptBinding::Ambiguous);
                }
            }
            [Word(name), after @ ..] if !matches!(previous, Some(Mark("." | ":"))) && changes_a_value(after) => {
                match after {
                    [Mark("."), Word(key), next, ..] if !matches!(next, Group('(', _)) => {
                        self.changed_keys.entry(name).or_default().push(key);
                    }
                    _ => drop(self.bindings.insert(name, ScriptBinding::Ambiguous)),
                }
            }
            _ => {}
        }
    }

    fn bind_statement(&mut self, name: &'s str, rest: &'s [ScriptToken]) {
        let expression = statement(rest);
        self.spend(expression.len());
        self.bind(name, ScriptBinding::Expression(expression));
    }

    fn bind_imports(&mut self, names: &'s ScriptToken, module: &'s str) {
        match names {
            Word(local) => self.bind(local, ScriptBinding::Import { module, name: "default" }),
            Group('{', list) => {
                for item in split_at_commas(list) {
                    if let (Some(Word(name)), Some(Word(local))) = (item.first(), item.last()) {
                        self.bind(local, ScriptBinding::Import { module, name });
                    }
                }
            }
            _ => {}
        }
    }

    fn bind(&mut self, name: &'s str, binding: ScriptBinding<'s>) {
        self.bindings.entry(name).and_modify(|known| *known = ScriptBinding::Ambiguous).or_insert(binding);
    }

    fn export(&self, name: &str, depth: usize) -> ScriptValue {
        match self.script.tokens.as_slice() {
            // A JSON file.
            [Group(..)] if name == "default" => self.value(&self.script.tokens, depth),
            _ => self.named(name, depth),
        }
    }

    fn named(&self, name: &str, depth: usize) -> ScriptValue {
        let value = match self.bindings.get(name) {
            Some(ScriptBinding::Expression(tokens)) => self.value(tokens, depth + 1),
            Some(ScriptBinding::Import { module, name }) => self.imported(module, name, depth + 1),
            Some(ScriptBinding::Ambiguous) | None => ScriptValue::Code,
        };
        let Some(changed) = self.changed_keys.get(name) else { return value };
        match value.unwrapped() {
            ScriptValue::Object { mut entries, is_open } if self.spend(changed.len()) => {
                entries.extend(changed.iter().map(|key| (key.to_string(), ScriptValue::Code)));
                ScriptValue::Object { entries, is_open }
            }
            _ => ScriptValue::Code,
        }
    }

    fn imported(&self, module: &str, name: &str, depth: usize) -> ScriptValue {
        let Some(file) = self.script.module_file(module) else { return ScriptValue::Code };
        let size = self.script.files.text(&file).map_or(0, |text| text.len());
        if depth > MAX_DEPTH || !self.spend(size + 1000) {
            return ScriptValue::Code;
        }
        ScriptScope::of(&ScriptConfig::open(self.script.files, &file), self.steps).export(name, depth + 1)
    }

    fn value(&self, tokens: &[ScriptToken], depth: usize) -> ScriptValue {
        if depth > MAX_DEPTH || !self.spend(tokens.len() + 1) {
            return ScriptValue::Code;
        }
        let depth = depth + 1;
        if let Some(body) = function_body(tokens) {
            return ScriptValue::Function(Box::new(self.returned(body, depth)));
        }
        match without_type(tokens) {
            [Text(text)] if self.spend(text.len() / 16) => ScriptValue::Text(text.clone()),
            [Pattern(source)] => ScriptValue::Pattern(source.clone()),
            [Word(word)] => match word.as_str() {
                "true" | "false" => ScriptValue::Flag(word == "true"),
                "null" | "undefined" => ScriptValue::Unset,
                name => self.named(name, depth),
            },
            [Group('(', inner)] => self.value(inner, depth),
            [Group('[', items)] => ScriptValue::List(self.list(items, depth)),
            [Group('{', entries)] => self.object(entries, depth),
            [list @ Group('[', _), Mark("."), Word(filter), Group('(', test)]
                if filter == "filter" && matches!(test.as_slice(), [Word(name)] if name == "Boolean") =>
            {
                self.value(std::slice::from_ref(list), depth)
            }
            [callee @ .., Group('(', arguments)] => match (last_of_dotted_name(callee), arguments.as_slice()) {
                (Some("require"), [Text(module)]) => self.imported(module, "default", depth),
                (Some(name), _) => ScriptValue::Call { name: name.into(), arguments: self.list(arguments, depth) },
                (None, _) => ScriptValue::Code,
            },
            whole @ [object @ .., Mark("."), Word(key)] if last_of_dotted_name(whole).is_some() => {
                match self.value(object, depth) {
                    object @ ScriptValue::Object { .. } => object.get(key).clone(),
                    _ => ScriptValue::Code,
                }
            }
            _ => ScriptValue::Code,
        }
    }

    fn returned(&self, body: &[ScriptToken], depth: usize) -> ScriptValue {
        let [Group('{', block)] = body else { return self.value(body, depth) };
        let is_return = |token: &ScriptToken| matches!(token, Word(word) if word == "return");
        let returns_in_a_branch = block.windows(3).any(|three| match three {
            [Word(word), _, Group('{', inner)] | [_, Word(word), Group('{', inner)] => {
                matches!(word.as_str(), "if" | "else" | "try" | "switch") && inner.iter().any(is_return)
            }
            _ => false,
        });
        let mut returns = (0..block.len()).filter(|at| is_return(&block[*at]));
        match (returns.next(), returns.next()) {
            _ if returns_in_a_branch || !self.spend(block.len()) => ScriptValue::Code,
            (None, _) => ScriptValue::Unset,
            (Some(at), None) => self.value(statement(&block[at + 1..]), depth),
            _ => ScriptValue::Code,
        }
    }

    fn list(&self, tokens: &[ScriptToken], depth: usize) -> Vec<ScriptValue> {
        let mut items = Vec::new();
        for item in split_at_commas(tokens) {
            match item {
                [Mark("..."), spread @ ..] => match self.value(spread, depth) {
                    ScriptValue::List(more) => items.extend(more),
                    _ => items.push(ScriptValue::Code),
                },
                _ => items.push(self.value(item, depth)),
            }
        }
        items
    }

    fn object(&self, tokens: &[ScriptToken], depth: usize) -> ScriptValue {
        let (mut entries, mut is_open) = (Vec::new(), false);
        for entry in split_at_commas(tokens) {
            match entry {
                [Word(key) | Text(key), Mark(":"), value @ ..] => entries.push((key.clone(), self.value(value, depth))),
                [Word(key)] => entries.push((key.clone(), self.value(entry, depth))),
                // A method.
                [Word(key), Group('(', _), ..] | [Word(_), Word(key), Group('(', _), ..] => {
                    entries.push((key.clone(), ScriptValue::Code));
                }
                _ => {
                    let spread = entry.strip_prefix(&[Mark("...")]).map(|spread| self.value(spread, depth).unwrapped());
                    let (more, is_more_open) = match spread {
                        Some(ScriptValue::Object { entries, is_open }) => (entries, is_open),
                        _ => (Vec::new(), true),
                    };
                    // Keys that are not known may replace any that came before.
                    if is_more_open {
                        entries.clear();
                        is_open = true;
                    }
                    entries.extend(more);
                }
            }
        }
        ScriptValue::Object { entries, is_open }
    }
}

fn split_at_commas(tokens: &[ScriptToken]) -> impl Iterator<Item = &[ScriptToken]> {
    tokens.split(|token| *token == Mark(",")).filter(|item| !item.is_empty())
}

/// Returns the tokens up to the end of the statement that they start.
fn statement(rest: &[ScriptToken]) -> &[ScriptToken] {
    &rest[..rest.iter().position(|token| matches!(token, Mark(";" | ",") | LineBreak)).unwrap_or(rest.len())]
}

/// Whether what follows a name assigns to it or to a part of it, or adds to a list in it.
fn changes_a_value(mut after: &[ScriptToken]) -> bool {
    loop {
        after = match after {
            [Mark("."), Word(method), Group('(', _), ..] => return matches!(&**method, "push" | "unshift" | "splice"),
            [Mark("."), Word(_), rest @ ..] | [Group('[', _) | Mark("!"), rest @ ..] => rest,
            _ => return matches!(after, [Mark("=" | "+=" | "??=" | "||="), ..]),
        };
    }
}

/// Returns `c` of `a.b.c`, or of `a.b.c<Type>`.
fn last_of_dotted_name(tokens: &[ScriptToken]) -> Option<&str> {
    let name = match tokens {
        [.., Mark(">")] => tokens.split(|token| *token == Mark("<")).next()?,
        _ => tokens,
    };
    let is_dotted = name.chunks(2).all(|pair| matches!(pair, [Word(_), Mark(".")] | [Word(_)]));
    match name.last() {
        Some(Word(last)) if is_dotted => Some(last),
        _ => None,
    }
}

/// Leaves out TypeScript's `as Type` and `satisfies Type`.
fn without_type(tokens: &[ScriptToken]) -> &[ScriptToken] {
    let start = tokens.iter().position(|token| matches!(token, Word(word) if word == "as" || word == "satisfies"));
    let is_of_a_type = |token: &ScriptToken| matches!(token, Word(_) | Group(..) | Mark("." | "<" | ">"));
    start.filter(|at| tokens[*at..].iter().all(is_of_a_type)).map_or(tokens, |at| &tokens[..at])
}

/// Returns the block or the expression of a function, if that is what the tokens are.
fn function_body(tokens: &[ScriptToken]) -> Option<&[ScriptToken]> {
    match tokens {
        [Word(word), rest @ ..] if word == "async" && !matches!(rest.first(), Some(Word(next)) if next == "async") => {
            function_body(rest)
        }
        [Word(word), .., Group('{', _)] if word == "function" => Some(&tokens[tokens.len() - 1..]),
        [Word(_) | Group('(', _), Mark("=>"), body @ ..] => Some(body),
        [Group('(', _), Mark(":"), rest @ ..] => rest.splitn(2, |token| *token == Mark("=>")).nth(1),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base_of(script: &str) -> Option<String> {
        let (files, file) = (FileTree::default(), Path::new("/nowhere/config.js"));
        files.assume(file, Some(script.into()));
        ScriptConfig::open(&files, file).settings().get("base").text_or("unset").map(String::from)
    }

    #[test]
    fn a_plain_value_is_read_however_the_config_is_exported() {
        for script in [
            "export default { base: '/a/' }",
            "module.exports = { 'base': \"/a/\", };",
            "export default defineConfig<Theme>({ /* base: '/b/', */ base: `/a/` }) // base: '/c/'",
            "const base = '/a/'\nconst config: Config = { base } satisfies Config\nexport default config",
            "const shared = { base: '/b/' }, x = 1;\nexport default withMermaid({ ...shared, base: '/\\u0061/' })",
            "export default async function make(): Promise<Config> { f(() => { return 1 }); return { base: '/a/' }; }",
            "const site = { path: '/a/' }\nexport default () => ({ ...unknown, base: site.path })",
            "export default { test: /['{]/g, half: 1 / 2, title: `${f('}')}`, async run() {}, base: '/a/' }",
            "const config = { base: '/a/', plugins: [] }\nconfig.plugins.push(x)\nmodule.exports = config",
        ] {
            assert_eq!(base_of(script).as_deref(), Some("/a/"), "{script}");
        }
        assert_eq!(base_of("export default { theme: { base: '/a/' } }").as_deref(), Some("unset"));
    }

    #[test]
    fn what_only_running_would_tell_is_unknown() {
        for script in [
            "export default { base: process.env.BASE || '/a/' }",
            "export default { base: isLive ? '/a/' : '/' }",
            "export default { base: '/a/' + version }",
            "const base = '/a/'\n  + version\nexport default { base }",
            "export default { base: `/${name}/` }",
            "export default { base: '/a/', ...overrides }",
            "export default { [key]: '/a/' }",
            "export default merge({ base: '/a/' }, other)",
            "let base = '/a/'; if (x) base = '/b/'; export default { base }",
            "const config = { base: '/a/' }; if (x) { config.base = '/b/' } export default config",
            "const config = { base: '/a/' }; Object.assign(config, x); export default config",
            "export default function () { if (x) { return other } return { base: '/a/' } }",
            "const a = b, b = a; const c = c; export default c",
            "export default { base: '/a/'",
            "",
        ] {
            assert_eq!(base_of(script), None, "{script}");
        }
    }

    #[test]
    fn relative_imports_are_followed_but_not_in_a_circle() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        write("a.ts", "import { b as c } from './b.js'\nimport d from './d.json'\nexport default { ...c, d }");
        write("b.ts", "import a from './a'\nexport const b = defineConfig({ base: '/a/', again: a })");
        write("d.json", r#"["1.0"]"#);
        let settings = ScriptConfig::open(&FileTree::default(), &folder.path().join("a.ts")).settings();
        assert_eq!(settings.get("base").text(), Some("/a/"));
    }

    #[test]
    fn constants_that_double_at_each_step_are_given_up_on() {
        let doubling: String =
            (1..15).map(|n| format!("const a{n} = [{}];", format!("a{},", n - 1).repeat(9))).collect();
        assert_eq!(base_of(&format!("const a0 = 'x'; {doubling} export default {{ a14, base: '/a/' }}")), None);
    }

    proptest::proptest! {
        #![proptest_config(sitemend_base::seeded(200))]
        #[test]
        fn no_text_makes_it_panic(script in r#"(export default |const a = |[a-c(){}\[\]'"`/*\\$,.:=>é\n ]){0,40}"#) {
            base_of(&script);
        }

        #[test]
        fn any_string_that_json_spells_is_read_back(text in ".{0,12}") {
            let script = format!("export default {{ base: {} }}", serde_json::Value::from(text.as_str()));
            proptest::prop_assert_eq!(base_of(&script), Some(text));
        }
    }
}
