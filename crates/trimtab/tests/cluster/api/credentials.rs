//! Tokens, as client-go treats them.

use super::*;

fn with_user(f: &Fixture, user: Value) -> Result<Api> {
    let mut config = f.plane.config();
    config.auth_info = serde_json::from_value(user).unwrap();
    Api::with_options(config, quick_options())
}

#[tokio::test]
async fn a_token_file_may_end_in_a_newline_and_wins_over_an_inline_token() {
    let f = Fixture::new().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{}\n", f.plane.token())).unwrap();
    for (name, inline) in [("a", None), ("b", Some("expired"))] {
        let api = with_user(&f, json!({ "tokenFile": file.path(), "token": inline })).unwrap();
        api.send(f.create(name).await).await.unwrap();
    }
}

#[tokio::test]
async fn a_token_that_fits_no_header_is_an_error_that_does_not_quote_it() {
    let f = Fixture::new().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "hunter2\nhunter2").unwrap();
    for user in [
        json!({ "token": "hunter2\nhunter2" }),
        json!({ "tokenFile": file.path() }),
    ] {
        let error = with_user(&f, user).unwrap_err().to_string();
        assert!(
            error.contains("token") && !error.contains("hunter2"),
            "{error}"
        );
    }
}
