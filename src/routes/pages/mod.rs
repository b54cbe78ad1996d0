//! The dashboard's routes. They gather what a page shows, and deliver what a form says.

mod forms;
mod guard;
mod sign_in;
mod views;

use actix_web::{
    HttpResponse,
    http::{StatusCode, header},
    web::{self, Path, ServiceConfig},
};
use maud::Markup;

pub use self::sign_in::SignInLink;
use crate::dashboard::{self, assets, paths};

pub fn configure(routes: &mut ServiceConfig) {
    let one = |rest| paths::investigation("{id}", rest);
    routes
        .service(web::resource("/").get(views::list))
        .service(web::resource(paths::SIGN_IN).get(sign_in::page).post(sign_in::with_token))
        .service(web::resource(paths::SIGN_OUT).post(sign_in::sign_out))
        .service(web::resource(paths::SUPERVISION).get(views::supervision))
        .service(
            web::resource(paths::PROVIDERS).get(async || see_other(paths::SUPERVISION)).post(forms::check_providers),
        )
        .service(web::resource(paths::MODE).post(forms::switch_mode))
        .service(web::resource(paths::RUNS).post(forms::run_scenario))
        .service(web::resource(one("")).get(views::investigation))
        .service(web::resource(one(paths::POST_MORTEM)).get(views::post_mortem))
        .service(web::resource(one(paths::COMMANDS)).post(forms::command))
        .service(web::resource(format!("{}/{{name}}", paths::ASSETS)).get(asset))
        .service(web::resource("/ui/{rest:.*}").get(no_such_page));
}

async fn no_such_page() -> HttpResponse {
    respond(StatusCode::NOT_FOUND, dashboard::setback("Not found", "there is no such page", "/"))
}

/// A page's address for it changes with its content, so it can be kept for good.
async fn asset(name: Path<String>) -> HttpResponse {
    let Some(asset) = assets::ALL.into_iter().find(|asset| asset.name == *name) else {
        return HttpResponse::NotFound().finish();
    };
    HttpResponse::Ok()
        .content_type(asset.media_type)
        .insert_header((header::CACHE_CONTROL, "max-age=31536000, immutable"))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .body(asset.text)
}

fn respond(status: StatusCode, page: Markup) -> HttpResponse {
    HttpResponse::build(status)
        .content_type("text/html; charset=utf-8")
        .insert_header((header::CONTENT_SECURITY_POLICY, assets::POLICY))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .insert_header((header::REFERRER_POLICY, "same-origin"))
        .insert_header((header::CACHE_CONTROL, "no-store"))
        .body(page.into_string())
}

fn see_other(path: &str) -> HttpResponse {
    HttpResponse::SeeOther()
        .insert_header((header::LOCATION, path))
        .insert_header((header::CACHE_CONTROL, "no-store"))
        .finish()
}
