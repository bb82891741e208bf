//! Puts the lab's script in a page of tests, or of an app. No line moves, so stack traces stay true.

use std::cell::Cell;
use std::io;

use lol_html::html_content::{ContentType, Element};
use lol_html::{HandlerResult, HtmlRewriter, Settings, element, end};
use relaylab_web::FRAME_SCRIPT;

/// From `jobs/{job}/files/` to the listener's root.
const UP_FROM_PACK: &str = "../../../";

/// `depth` counts the folders between the pack's root and the page.
pub(super) fn as_unit(page: &[u8], depth: usize) -> io::Result<Vec<u8>> {
    let root = format!("./{}", "../".repeat(depth));
    let adapter = format!(r#"<script src="{root}{UP_FROM_PACK}{FRAME_SCRIPT}" crossorigin="anonymous"></script>"#);
    with_first(page, adapter, &|element| {
        let tag = element.tag_name();
        let attribute = if tag == "link" { "href" } else { "src" };
        let Some(address) = element.get_attribute(attribute).filter(|address| is_local(address)) else {
            return Ok(());
        };
        // As in web-platform-tests, whose pages expect their tree at the server's root.
        if let Some(path) = address.strip_prefix('/') {
            element.set_attribute(attribute, &format!("{root}{path}"))?;
        }
        // To a frame with no origin every script is foreign, and the browser would hide its errors.
        if tag == "script" {
            element.set_attribute("crossorigin", "anonymous")?;
        }
        Ok(())
    })
}

/// Puts `markup` before all that the page loads or shows, and has `adjust` see every element.
pub(in crate::api) fn with_first(
    page: &[u8],
    markup: String,
    adjust: &dyn Fn(&mut Element<'_, '_>) -> HandlerResult,
) -> io::Result<Vec<u8>> {
    let markup = Cell::new(Some(markup));
    let settings = Settings::new()
        .append_element_content_handler(element!("*", |element| {
            if !matches!(&*element.tag_name(), "html" | "head") {
                markup.take().inspect(|markup| element.before(markup, ContentType::Html));
            }
            adjust(element)
        }))
        .append_document_content_handler(end!(|end| {
            markup.take().inspect(|markup| end.append(markup, ContentType::Html));
            Ok(())
        }));
    let mut adapted = Vec::new();
    let mut rewriter = HtmlRewriter::new(settings, |chunk: &[u8]| adapted.extend_from_slice(chunk));
    rewriter.write(page).and_then(|()| rewriter.end()).map_err(io::Error::other)?;
    Ok(adapted)
}

fn is_local(address: &str) -> bool {
    !address.starts_with("//") && url::Url::parse(address).is_err()
}

#[cfg(test)]
mod tests {
    use super::as_unit;

    #[test]
    fn the_adapter_comes_first_and_other_bytes_stay() {
        let page = b"<!doctype html>\n<head><title>caf\xe9</title>\n<script src=/r/t.js></script><script src=//a.test/b.js></script>";
        let expected = b"<!doctype html>\n<head>\
            <script src=\"./../../../../relaylab-runtime.js\" crossorigin=\"anonymous\"></script><title>caf\xe9</title>\n\
            <script src=\"./../r/t.js\" crossorigin=\"anonymous\"></script><script src=//a.test/b.js></script>";
        assert_eq!(as_unit(page, 1).unwrap().escape_ascii().to_string(), expected.escape_ascii().to_string());
        assert!(as_unit(b"only text", 0).unwrap().starts_with(b"only text<script"));
    }

    #[test]
    fn damaged_pages() {
        let page = "<!doctype html><head><!-- a --><link href=/s.css><script src='/t.js'></script>";
        relaylab_damage::fuzz("a page", page, |page| {
            as_unit(page, 1).is_ok_and(|page| String::from_utf8_lossy(&page).contains("./../t.js"))
        });
    }
}
