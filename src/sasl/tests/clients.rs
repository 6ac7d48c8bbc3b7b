use super::{DIGEST, with_jaas};
use crate::config::Secret;
use crate::sasl::digest::{Account, CLIENTS, Client};
use crate::sasl::mechanism::{Initiator, Proven};
use crate::sasl::{ClientLogins, Exchange, MAX_TOKEN, SaslError, Settings};

fn logins(options: &str, super_password: Option<&str>) -> ClientLogins {
    with_jaas(&format!("Server {{ {DIGEST} {options}; }};"), |settings| {
        let settings = Settings { super_password: super_password.map(Secret::new), ..settings };
        ClientLogins::load(&settings).unwrap().unwrap()
    })
}

fn log_in(exchange: &mut Exchange, user: &str, password: &str) -> Result<String, SaslError> {
    let account = Account { user: user.into(), password: Secret::new(password) };
    let mut client = Client::new(CLIENTS, account, "c".into());
    let challenge = exchange.step(&client.start()?)?;
    assert_eq!(challenge.identity, None);
    let last = exchange.step(&client.answer(&challenge.reply.unwrap())?)?;
    client.finish(&last.reply.unwrap())?;
    Ok(last.identity.unwrap())
}

#[test]
fn the_right_password_gives_the_identity_from_any_thread() {
    let logins = logins(r#""user_a\"b\\"="hunter2""#, None);
    let mut exchange = std::thread::scope(|scope| scope.spawn(|| logins.begin()).join().unwrap());
    assert!(!logins.may_block());
    assert_eq!(log_in(&mut exchange, "a\"b\\", "hunter2").unwrap(), "a\"b\\");
    assert!(!format!("{logins:?}").contains("hunter2"));
}

#[test]
fn an_unknown_user_looks_like_a_wrong_password_and_cannot_forge_a_log_line() {
    let logins = logins("user_bob=right", None);
    for (user, password) in [("bob", "wrong"), ("bob", ""), ("eve", "right"), ("eve\nINFO", "")] {
        let error = log_in(&mut logins.begin(), user, password).unwrap_err();
        assert_eq!(error, SaslError::WrongPassword(user.into()));
        assert!(!error.to_string().contains('\n'));
    }
}

#[test]
fn an_exchange_allows_one_attempt_with_a_nonce_of_its_own() {
    let logins = logins("user_bob=right", None);
    for first in ["right", "wrong"] {
        let mut exchange = logins.begin();
        assert_eq!(log_in(&mut exchange, "bob", first).is_ok(), first == "right");
        assert_eq!(exchange.step(&[]), Err(SaslError::Protocol("the login is over")));
    }
    assert_ne!(logins.begin().step(&[]), logins.begin().step(&[]));
    assert!(logins.begin().step(&vec![0; MAX_TOKEN + 1]).is_err());
}

#[test]
fn the_super_password_replaces_that_of_a_listed_super_user() {
    let listed = logins("user_super=old", Some("new"));
    assert_eq!(log_in(&mut listed.begin(), "super", "new").unwrap(), "super");
    assert!(log_in(&mut listed.begin(), "super", "old").is_err());
    assert!(log_in(&mut logins("user_bob=x", Some("new")).begin(), "super", "new").is_err());
}

#[test]
fn nobody_may_ask_for_another_identity() {
    let claim = |id: &str| {
        Proven { name: "eve@OTHER".into(), acting_as: id.into(), reply: None }.check_claim("eve")
    };
    assert_eq!(["", "eve@OTHER", "eve"].map(claim), [Ok(()), Ok(()), Ok(())]);
    assert!(matches!(claim("super"), Err(SaslError::OtherIdentity { .. })));
}

#[test]
fn logins_are_off_without_a_file_or_a_section_but_an_unreadable_file_is_an_error() {
    assert!(ClientLogins::load(&Settings::default()).unwrap().is_none());
    for text in ["", "Server {};", "Client { a.B required; };"] {
        assert!(with_jaas(text, |settings| ClientLogins::load(&settings)).unwrap().is_none());
    }
    let deleted = with_jaas("", |settings| settings);
    assert!(matches!(ClientLogins::load(&deleted), Err(SaslError::File { .. })));
}

#[test]
fn an_unknown_login_module_is_refused_unless_it_lists_users() {
    let load = |text| with_jaas(text, |settings| ClientLogins::load(&settings));
    assert!(load("Server { a.PlainLoginModule required user_bob=x; };").unwrap().is_some());
    let error = load("Server {\n a.LdapLoginModule required; };").unwrap_err();
    assert!(matches!(error, SaslError::Line { line: 2, .. }));
}
