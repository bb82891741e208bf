//! Interactive tests, as testers see and answer them.

use std::collections::HashMap;

use axum::Json;
use relaylab_protocol::ProblemCode::{Invalid, NotFound, TooLarge};
use relaylab_protocol::{Digest, Instructions, NewAnswer, Prompt};

use super::auth::{Tester, Viewer};
use super::extract::{JsonBody, Path};
use super::{App, Result, State};
use crate::blobs::Shelf;
use crate::instructions::{self, MOST_BYTES};
use crate::store::{AnswerPrompt, WithBlob};

/// Lists the questions that wait for an answer, oldest first.
#[utoipa::path(get, path = "/api/v1/prompts", responses((status = 200, body = Vec<Prompt>)))]
pub(super) async fn list_prompts(_: Viewer, app: State) -> Result<Json<Vec<Prompt>>> {
    Ok(Json(app.store.prompts().await?))
}

/// Gives a prompt's instructions, self-contained.
#[utoipa::path(get, path = "/api/v1/prompts/{id}/instructions", params(("id" = u64, Path)),
    responses((status = 200, body = Instructions)))]
pub(super) async fn show_instructions(_: Viewer, app: State, Path(id): Path<u64>) -> Result<Json<Instructions>> {
    let (bundle, question) = app.store.instructions_of(id).await?;
    let mut shown = match question.page {
        Some(page) => read_page(&app, bundle, page).await?,
        None if question.link.is_some() => Instructions { html: String::new(), text: String::new() },
        None => return Err(NotFound.because(format!("prompt {id} has no instructions")).into()),
    };
    if let Some(code) = question.link.and_then(|link| qrcode::QrCode::new(link).ok()) {
        let picture = code.render::<qrcode::render::svg::Color>().min_dimensions(200, 200).build();
        shown.html.insert_str(0, &picture[picture.find("<svg").unwrap_or(0)..]);
    }
    Ok(Json(shown))
}

async fn read_page(app: &App, bundle: Digest, page: String) -> Result<Instructions> {
    let html = app.bundle_files.read(&app.blobs, bundle, page.trim_start_matches("./"), MOST_BYTES).await?;
    let html = html.ok_or_else(|| NotFound.because(format!("the pack has no file {page} of up to 16 MiB")))?;
    let (mut files, mut budget) = (HashMap::new(), MOST_BYTES - html.len() as u64);
    let html = String::from_utf8_lossy(&html);
    let unreadable = |error: std::io::Error| Invalid.because(format!("cannot read {page}: {error}"));
    // A file that is shown many times is inlined each time, and counts each time.
    for path in instructions::linked_files(&page, &html).map_err(unreadable)? {
        if let Some(bytes) = app.bundle_files.read(&app.blobs, bundle, &path, budget).await? {
            budget -= bytes.len() as u64;
            files.insert(path, bytes);
        } else if app.bundle_files.locate(&app.blobs, bundle, &path).await?.is_some() {
            return Err(TooLarge.because(format!("with {path}, {page} shows more than the limit of 16 MiB")).into());
        }
    }
    Ok(instructions::render(&page, &html, &files).map_err(unreadable)?)
}

/// Answers a prompt. The first answer wins; a later one is a conflict.
#[utoipa::path(post, path = "/api/v1/prompts/{id}/answer", params(("id" = u64, Path)), request_body = NewAnswer,
    responses((status = 200)))]
pub(super) async fn answer_prompt(
    Tester(caller): Tester,
    app: State,
    Path(id): Path<u64>,
    JsonBody(NewAnswer { key, verdict, comment, photo }): JsonBody<NewAnswer>,
) -> Result<Json<()>> {
    let photo = match photo {
        Some(photo) => Some(store_photo(&app, photo.0).await?),
        None => None,
    };
    let answer = AnswerPrompt { id, key, verdict, comment, by: caller.name, photo };
    Ok(Json(app.store.write(WithBlob(photo.map(|(digest, ..)| (Shelf::Artifacts, digest)), answer)).await?))
}

async fn store_photo(app: &App, photo: Vec<u8>) -> Result<(Digest, u64, &'static str)> {
    let extension = match &photo[..] {
        _ if photo.len() > relaylab_protocol::limits::PHOTO_BYTES => None,
        [0xff, 0xd8, 0xff, ..] => Some("jpg"),
        [0x89, b'P', b'N', b'G', ..] => Some("png"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("webp"),
        _ => None,
    };
    let extension = extension.ok_or_else(|| Invalid.because("a photo is a JPEG, PNG or WebP file of up to 16 MiB"))?;
    let (digest, size) = (Digest::of(&photo), photo.len() as u64);
    let mut upload = app.begin_upload(Shelf::Artifacts, digest).await?;
    upload.write(photo.into()).await?;
    upload.finish().await?;
    Ok((digest, size, extension))
}
