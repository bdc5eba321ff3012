use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router, routing::post};
use serde_json::json;

use super::*;

/// The Chat Completions API: it checks the key and the request's shape, and gives a set answer.
struct MockModel {
    url: String,
    answer: Arc<Mutex<&'static str>>,
    questions: Arc<Mutex<Vec<String>>>,
    _runtime: tokio::runtime::Runtime,
}

impl MockModel {
    fn start() -> Self {
        let (answer, questions) = (Arc::new(Mutex::new("NONE")), Arc::<Mutex<Vec<String>>>::default());
        let (given, asked) = (answer.clone(), questions.clone());
        let complete = move |headers: HeaderMap, Json(request): Json<Value>| async move {
            let error = |status, message| {
                (status, Json(json!({ "error": { "message": message, "type": "invalid_request_error" } })))
            };
            let messages = request["messages"].as_array().cloned().unwrap_or_default();
            let is_message =
                |one: &Value| matches!(one["role"].as_str(), Some("system" | "user")) && one["content"].is_string();
            if headers.get("authorization").is_none_or(|key| key != "Bearer model-key") {
                return error(StatusCode::UNAUTHORIZED, "Incorrect API key provided");
            }
            if request["model"] != "small" || messages.is_empty() || !messages.iter().all(is_message) {
                return error(StatusCode::BAD_REQUEST, "Invalid request");
            }
            asked.lock().unwrap().push(request.to_string());
            let message = json!({ "role": "assistant", "content": *given.lock().unwrap(), "refusal": null });
            let choice = json!({ "index": 0, "message": message, "finish_reason": "stop" });
            (
                StatusCode::OK,
                Json(
                    json!({ "id": "1", "object": "chat.completion", "created": 1, "model": "small", "choices": [choice] }),
                ),
            )
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, Router::new().route("/v1/chat/completions", post(complete))).into_future());
        Self { url, answer, questions, _runtime: runtime }
    }

    fn project(&self, host: &ScriptedHost, settings: &str) -> Project {
        let model =
            format!("[selectors.model]\nurl = '{}'\nname = 'small'\nkey = {{ env = 'KEY' }}\ndaily-cap = 4", self.url);
        let mut project = project(host, &format!("{settings}\n{model}"));
        project.env = vec![("KEY".into(), "model-key".into())];
        project
    }

    fn questions(&self) -> Vec<String> {
        self.questions.lock().unwrap().clone()
    }
}

#[test]
fn a_model_names_a_button_that_no_fingerprint_would() {
    let (model, host) = (MockModel::start(), ScriptedHost::start(&shop("<button class=go>Search</button>")));
    let project = model.project(&host, SEARCH);
    clean_sweep(&project);
    host.set(&shop(
        "<input type=hidden value=private disabled><button class=los>Suchen</button><script>const inner = 1</script>",
    ));
    *model.answer.lock().unwrap() = "```css\nform .los\n```";
    for _ in 0..2 {
        assert_eq!(healed(&clean_sweep(&project)), [".go .los"]);
    }
    let [question] = &model.questions()[..] else { panic!("{:?}", model.questions()) };
    assert!(question.contains("Suchen") && !question.contains("private") && !question.contains("inner"), "{question}");
}

#[test]
fn an_answer_must_name_one_fitting_element_and_questions_are_cached_and_capped() {
    // The cap starts anew at midnight UTC, which must not fall within the test.
    let seconds_to_midnight = 86_400 - jiff::Timestamp::now().as_second().unsigned_abs() % 86_400;
    if seconds_to_midnight < 120 {
        std::thread::sleep(std::time::Duration::from_secs(seconds_to_midnight));
    }
    let page = |stats: &str| format!("'/' = '<p class=brands>2 brands</p>{stats}<ul><li>A<li>B</ul>'");
    let (model, host) = (MockModel::start(), ScriptedHost::start(&page("<p class=total>2 models</p>")));
    let mut project = model.project(&host, "[[counter]]\npages = ['/']\nselect = '.total'\nequals = { count = 'li' }");
    clean_sweep(&project);
    let after = |project: &Project, class: &str, answer| {
        host.set(&page(&format!("<p class={class}>2 Kameras</p>")));
        *model.answer.lock().unwrap() = answer;
        sweep(project).exits(0).json()
    };
    for (class, answer) in [("a", "p"), ("b", ".brands"), ("c", "alert(document.querySelector('.c'))"), ("c", ".c")] {
        let report = after(&project, class, answer);
        assert!(healed(&report).is_empty() && report["unverified"][0].is_object(), "{answer}: {report}");
    }
    assert_eq!(model.questions().len(), 3);
    project.env = vec![("KEY".into(), "wrong-key".into())];
    assert!(after(&project, "d", ".d")["notices"][0].as_str().unwrap().contains("answered 401"));
    assert!(after(&project, "d", ".d")["notices"][0].as_str().unwrap().contains("used up"));

    project.env = vec![("KEY".into(), "model-key".into())];
    project.write("sitemend.toml", project.read("sitemend.toml").replace("daily-cap = 4", "daily-cap = 5"));
    assert_eq!(healed(&after(&project, "d", ".d")), [".total .d"]);
}
