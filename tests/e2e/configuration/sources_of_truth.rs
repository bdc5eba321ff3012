use crate::support::command::Project;
use crate::support::host::ScriptedHost;
use crate::support::server::Server;

const ROWS: &str = "CREATE TABLE models (price decimal(9, 2), checked date);
    INSERT INTO models VALUES (1000.25, '2024-03-01'), (204, '2024-02-01');";

struct Shop {
    project: Project,
    site: ScriptedHost,
}

impl Shop {
    fn new() -> Self {
        let page = "<b id=count>2 models</b> <b id=sum>1.204,25 €</b> <b id=day>1. März 2024</b>";
        let api = r#"{ type = "application/json", raw = '{"models": [1, 2], "total": "3"}' }"#;
        Self { project: Project::new(), site: ScriptedHost::start(&format!("'/' = '{page}'\n'/api' = {api}")) }
    }

    /// Audits with one check, and returns "ok", "finding", or the reason why it is unverified.
    fn verdict(&self, section: &str, select: &str, equals: &str) -> String {
        let config = format!("url = '{}'\n[[{section}]]\nselect = '{select}'\nequals = {equals}", self.site.origin);
        let ran = self.project.write("sitemend.toml", config).run(&["audit", &self.site.origin, "--format=json"]);
        assert!(!format!("{ran:?}").contains("never-forgets"), "{ran:?}");
        let report = ran.json();
        let verdict = if ran.findings().is_empty() { "ok" } else { "finding" };
        report["unverified"][0]["reason"].as_str().unwrap_or(verdict).into()
    }

    fn agrees_with_a_database_that_it_cannot_change(&self, database: &str) {
        let ask = |section, select, sql: &str| {
            self.verdict(section, select, &format!("{{ sql = '{sql}', database = {database} }}"))
        };
        for write in [
            "DELETE FROM models",
            "DELETE FROM models RETURNING 1",
            "DROP TABLE models",
            "COMMIT; SET SESSION TRANSACTION READ WRITE; DELETE FROM models",
            "PRAGMA query_only = OFF; DELETE FROM models",
        ] {
            assert!(ask("counter", "#count", write).contains("the database gave no answer"), "{write}");
        }
        assert_eq!(ask("counter", "#count", "SELECT count(*) FROM models;"), "ok");
        assert_eq!(ask("counter", "#count", "SELECT count(*) + 1 FROM models"), "finding");
        assert_eq!(ask("counter", "#sum", "SELECT sum(price) FROM models"), "ok");
        assert_eq!(ask("freshness", "#day", "SELECT max(checked) FROM models"), "ok");
        assert_eq!(ask("freshness", "#day", "SELECT min(checked) FROM models"), "finding");
    }
}

fn on_server(name: &str) -> Shop {
    let (server, mut shop) = (Server::start(name, &[ROWS]), Shop::new());
    shop.project.env.push(("DATABASE_URL".into(), server.detail("/url").into()));
    shop.agrees_with_a_database_that_it_cannot_change("{ env = 'DATABASE_URL' }");
    shop
}

#[test]
fn postgresql() {
    let stopped = on_server("postgresql");
    let reason = stopped.verdict("counter", "#count", "{ sql = 'SELECT 1', database = { env = 'DATABASE_URL' } }");
    assert!(reason.contains("the database gave no answer"), "{reason}");
}

#[test]
fn mariadb() {
    on_server("mariadb");
}

#[test]
fn sqlite() {
    let shop = Shop::new();
    assert!(
        std::process::Command::new("sqlite3").arg(shop.project.path("shop.db")).arg(ROWS).status().unwrap().success()
    );
    shop.agrees_with_a_database_that_it_cannot_change("'sqlite://shop.db'");
    assert!(shop.verdict("counter", "#count", "{ sql = 'SELECT 1', database = 'none.db' }").contains("no answer"));
    assert!(!shop.project.path("none.db").exists());
}

#[test]
fn an_api_or_a_command_decides_only_when_it_answers() {
    let shop = Shop::new();
    for (equals, expected) in [
        ("{ http = '/api', pointer = '/models' }", "ok"),
        ("{ http = '/api', pointer = '/total' }", "finding"),
        ("{ http = '/api', pointer = '/none' }", "at the pointer"),
        ("{ http = '/' }", "not JSON"),
        ("{ http = '/gone' }", "404"),
        ("{ command = ['echo', '2'] }", "ok"),
        ("{ command = ['echo', '1,204'] }", "finding"),
        ("{ command = ['sh', '-c', 'echo 9; exit 3'] }", "exit status: 3"),
        ("{ command = ['./missing'] }", "cannot start"),
    ] {
        let verdict = shop.verdict("counter", "#count", equals);
        assert!(verdict.contains(expected), "{equals}: {verdict}");
    }
}
