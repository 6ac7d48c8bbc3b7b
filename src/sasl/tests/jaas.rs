use std::path::Path;

use super::with_jaas;
use crate::config::Secret;
use crate::sasl::jaas::Section;
use crate::sasl::{SaslError, Settings};

const ODD: &str = include_str!("odd-jaas.conf");

fn options(bytes: &[u8]) -> Result<Vec<String>, SaslError> {
    let properties = [("set", "value"), ("empty", "")].map(|(k, v)| (k.into(), Secret::new(v)));
    let section = Section::parse(Path::new("jaas.conf"), bytes, "Server", &properties.into())?;
    let options = section.unwrap().modules.into_iter().flat_map(|module| module.options);
    Ok(options.map(|(key, value)| format!("{key}={}", value.text.expose())).collect())
}

#[test]
fn odd_syntax_reads_as_in_java_however_the_file_was_saved() {
    let from_java = [
        "bare=a-b.c_$*9",
        "escapes=A'7\tq\\",
        "kept=${{set}} / ${open",
        "odd key@=",
        "open=to the end",
        "slashes=//a/*b*/",
        "twice=second",
    ];
    let marked = format!("\u{feff}{ODD}");
    let utf16: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let (crlf, cr) = (ODD.replace('\n', "\r\n"), ODD.replace('\n', "\r"));
    for bytes in [ODD.as_bytes(), marked.as_bytes(), &utf16, crlf.as_bytes(), cr.as_bytes()] {
        assert_eq!(options(bytes).unwrap(), from_java);
    }
}

#[test]
fn bare_numbers_and_single_quotes_are_values() {
    assert_eq!(options(b"Server { m required a=007 b='x\"y'; };").unwrap(), ["a=007", "b=x\"y"]);
}

#[test]
fn properties_expand_in_the_wanted_section_alone() {
    let text =
        br#"Client { m required a="${unset}"; }; Server { m required a="<${set}${empty}>"; };"#;
    assert_eq!(options(text).unwrap(), ["a=<value>"]);
}

#[test]
fn errors_name_the_file_and_line_and_never_a_value() {
    for (third_line, cause) in [
        ("a=hunter2/host\n; };", "need quotes"),
        ("a=/hunter2\n; };", "need quotes"),
        ("a=hunter2@x; };", "need quotes"),
        ("a=\"x\"hunter2\"y\"; };", "expected ="),
        ("a=“hunter2”; };", "need quotes"),
        ("a=x; b=hunter2; };", "last option"),
        ("a=hunter2 };", "an option or ;"),
        ("a=hunter2; }\nClient {};", "; after }"),
        ("a=hunter2;\n", "or }"),
        ("a=\"${hunter2}\"; };", "no -D flag"),
        ("a=\"${empty}\"; };", "empty value"),
        ("; }; Server {};", "same name"),
        ("; }; # hunter2", "comments start"),
    ] {
        let text = format!("Server {{ /*\r\n*/ m required\r\n{third_line}");
        let error = options(text.as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with("jaas.conf:3: ") && error.contains(cause), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn the_file_may_be_named_in_any_of_javas_ways() {
    with_jaas(ODD, |settings| {
        let path = Secret::new(settings.jaas_file.unwrap().to_str().unwrap());
        for name in ["${path}", "=${path}", "file:${path}", "file://${path}"] {
            let properties = [("path".into(), path.clone())].into();
            let settings =
                Settings { jaas_file: Some(name.into()), properties, ..Settings::default() };
            assert!(Section::load(&settings, "Server").unwrap().is_some());
        }
    });
}
