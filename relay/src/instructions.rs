//! Makes a pack's HTML instructions self-contained, so that showing them needs no request and no credential.

use std::collections::HashMap;
use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lol_html::html_content::ContentType;
use lol_html::{RewriteStrSettings, element, rewrite_str};
use relaylab_protocol::Instructions;
use url::Url;

/// For a page and all that it shows.
pub(crate) const MOST_BYTES: u64 = 16 << 20;
const LINKED: [(&str, &str); 2] = [("img[src]", "src"), ("link[rel=stylesheet][href]", "href")];

/// The bundle's path that `link` in the file `page` leads to, unless it leads elsewhere.
fn resolve(page: &str, link: &str) -> Option<String> {
    let mut base = Url::parse("bundle://pack/").ok()?;
    base.path_segments_mut().ok()?.clear().extend(page.split('/'));
    let target = base.join(link).ok()?;
    let path = percent_encoding::percent_decode_str(target.path().strip_prefix('/')?).decode_utf8().ok()?;
    (target.scheme() == "bundle" && target.host_str() == Some("pack")).then(|| path.into_owned())
}

fn rewrite_links(html: &str, replace: &dyn Fn(&str) -> Option<String>) -> io::Result<String> {
    let handlers = LINKED.map(|(selector, attribute)| {
        element!(selector, move |element| {
            if let Some(replacement) = replace(&element.get_attribute(attribute).unwrap_or_default()) {
                element.set_attribute(attribute, &replacement)?;
            }
            Ok(())
        })
    });
    let settings = handlers
        .into_iter()
        .fold(RewriteStrSettings::new(), |settings, handler| settings.append_element_content_handler(handler));
    rewrite_str(html, settings).map_err(io::Error::other)
}

/// The files of the bundle that `html`, which is the file `page`, shows.
pub(crate) fn linked_files(page: &str, html: &str) -> io::Result<Vec<String>> {
    let found = std::cell::RefCell::new(Vec::new());
    rewrite_links(html, &|link| {
        found.borrow_mut().extend(resolve(page, link));
        None
    })?;
    Ok(found.into_inner())
}

pub(crate) fn render(page: &str, html: &str, files: &HashMap<String, Vec<u8>>) -> io::Result<Instructions> {
    let inlined = rewrite_links(html, &|link| {
        let (path, bytes) = files.get_key_value(&resolve(page, link)?)?;
        Some(format!("data:{};base64,{}", mime_guess::from_path(path).first_or_octet_stream(), STANDARD.encode(bytes)))
    })?;
    Ok(Instructions { html: inlined, text: plain_text(html)? })
}

fn plain_text(html: &str) -> io::Result<String> {
    // Stands for a line break, as the source's own are only white space.
    const BREAK: &str = "\u{2029}";
    let settings = RewriteStrSettings::new()
        .append_element_content_handler(element!("*", |element| {
            match element.tag_name().as_str() {
                "script" | "style" | "title" | "svg" | "template" => element.remove(),
                "img" => element.replace(
                    &format!("{BREAK}[image: {}]{BREAK}", element.get_attribute("alt").unwrap_or_default()),
                    ContentType::Html,
                ),
                tag => {
                    match tag {
                        "li" => element.before(&format!("{BREAK}- "), ContentType::Html),
                        "td" | "th" => element.before(" ", ContentType::Html),
                        "a" | "b" | "code" | "em" | "i" | "kbd" | "span" | "strong" | "u" => {}
                        _ => element.before(BREAK, ContentType::Html),
                    }
                    element.remove_and_keep_content();
                }
            }
            Ok(())
        }))
        .append_document_content_handler(lol_html::doctype!(|doctype| {
            doctype.remove();
            Ok(())
        }))
        .append_document_content_handler(lol_html::doc_comments!(|comment| {
            comment.remove();
            Ok(())
        }));
    let bare = rewrite_str(html.trim_start_matches('\u{feff}'), settings).map_err(io::Error::other)?;
    let bare = html_escape::decode_html_entities(&bare);
    let lines = bare.split(BREAK).map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    Ok(lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_packs_images_are_inlined_and_a_terminal_gets_the_words() {
        let html = r#"<!doctype html><title>T</title><style>p{}</style><h1>Look &amp; listen</h1><!-- x -->
            <ol><li>Press <b>OK</b>,
            twice<p><img src="../art/a%20b.png" alt="bars"><img src="http://elsewhere.test/c.png"></ol>"#;
        assert_eq!(linked_files("ask/page.html", html).unwrap(), ["art/a b.png"]);
        let instructions = render("ask/page.html", html, &[("art/a b.png".into(), b"png".to_vec())].into()).unwrap();
        assert!(instructions.html.contains(r#"<img src="data:image/png;base64,cG5n" alt="bars">"#));
        assert_eq!(instructions.text, "Look & listen\n- Press OK, twice\n[image: bars]\n[image: ]");
    }

    #[test]
    fn damaged_pages() {
        let html =
            r#"<!doctype html><link rel=stylesheet href=s.css><li>Press&nbsp;<b>OK</b><img src="../a%20b.png" alt=x>"#;
        let files = [("a b.png".into(), b"png".to_vec())].into();
        relaylab_damage::fuzz_text("instructions", html, |html| {
            let is_linked = linked_files("ask/page.html", html).is_ok_and(|linked| linked.len() == 2);
            render("ask/page.html", html, &files).is_ok() && is_linked
        });
    }
}
