// A made-up video platform that speaks the dialects of YouTube, of Vimeo and of PeerTube's search.
/* global onCall */
// The first segment of each path lists the bugs that it is to have.

var BUGS = {
  none: "it is correct",
  order: "sorting by date loses some videos",
  dates: "a period ends a year late",
  radius: "a radius loses its decimal point",
  limit: "a page of 40 has 5 videos, and is the last",
  upload: "a second upload with one title is renamed",
  drift: "each search loses other videos",
  busy: "the tenth request is answered with 429",
  quota: "the quota ends with the tenth request",
};
var TOPICS = ["cooking", "esports", "concert", "football"];
var STYLES = ["live", "highlights", "lesson"];
var CENTRE = { latitude: 40.42, longitude: -3.7 };

/**
 * @typedef {{id: string, title: string, description?: string, tags?: string[], year: number, likes: number,
 *   views: number, latitude: number, longitude: number}} Video
 * @typedef {{method: string, path: string, query: Record<string, string>, headers: Record<string, string>,
 *   data: string, home: string, bugs: Record<string, boolean>}} Call
 * @typedef {{status?: number, headers?: Record<string, string>, body?: string}} Answer
 */

/** @type {Video[]} */
var catalogue = [];
/** What has been uploaded and not yet removed. It is private, so no search finds it. */
var uploads = {};
var counts = { requests: 0, uploaded: 0 };

for (var n = 0; n < 480; n++) {
  catalogue.push({
    id: String(1001 + n),
    title: TOPICS[n % 4] + " " + STYLES[n % 3] + " " + n,
    description: "Video number " + n,
    year: 2008 + (n % 17),
    likes: (n * 37) % 101,
    views: (n * 7919) % 10007,
    latitude: CENTRE.latitude + (((n * 13) % 41) - 20) * 0.03,
    longitude: CENTRE.longitude + (((n * 29) % 43) - 21) * 0.03,
  });
}

/** @type {(status: number, body: unknown, headers?: Record<string, string>) => Answer} */
function json(status, body, headers) {
  return { status: status, headers: headers || { "Content-Type": "application/json" }, body: JSON.stringify(body) };
}

/** @type {(status: number, reason: string) => Answer} */
function refuse(status, reason) {
  return json(status, { error: { code: status, errors: [{ reason: reason }] } });
}

/** On a flat earth, which is near enough. @type {(video: Video, centre: number[]) => number} */
function kilometres(video, centre) {
  var north = video.latitude - centre[0];
  var east = (video.longitude - centre[1]) * Math.cos((centre[0] * Math.PI) / 180);
  return 111.2 * Math.sqrt(north * north + east * east);
}

/**
 * @param {Call} call
 * @param {{text: string, key: string, after?: string, before?: string, centre?: string, radius?: string}} wanted
 *   `key` is the property to sort by, or empty.
 * @param {number} offset
 * @param {number} size
 * @returns {{videos: Video[], total: number, hasMore: boolean}}
 */
function search(call, wanted, offset, size) {
  var words = wanted.text.toLowerCase().split(" ").filter(Boolean);
  var first = wanted.after ? parseInt(wanted.after, 10) : -Infinity;
  var last = wanted.before ? parseInt(wanted.before, 10) + (call.bugs.dates ? 1 : 0) : Infinity;
  var centre = wanted.centre && wanted.centre.split(",").map(Number);
  var radius = centre && parseFloat(call.bugs.radius ? wanted.radius.replace(".99", "99") : wanted.radius);
  var found = catalogue.filter(function (video, index) {
    for (var i = 0; i < words.length; i++) if (video.title.indexOf(words[i]) < 0) return false;
    if (call.bugs.order && wanted.key === "year" && index % 25 === 0) return false;
    if (call.bugs.drift && index < 4 * (counts.requests % 97)) return false;
    return video.year >= first && video.year <= last && (!centre || kilometres(video, centre) <= radius);
  });
  if (wanted.key) {
    found.sort(function (a, b) {
      return b[wanted.key] - a[wanted.key] || a.id - b.id;
    });
  }
  if (call.bugs.limit && size === 40) found = found.slice(0, 5);
  return { videos: found.slice(offset, offset + size), total: found.length, hasMore: offset + size < found.length };
}

/** @type {(call: Call, title: string, description?: string, tags?: string[]) => Video} */
function create(call, title, description, tags) {
  var isTaken = Object.keys(uploads).some(function (id) {
    return uploads[id].title === title;
  });
  var id = String(9000 + ++counts.uploaded);
  uploads[id] = { id: id, title: call.bugs.upload && isTaken ? title + " (2)" : title, description: description, tags: tags };
  return uploads[id];
}

/** @type {(id: string) => Video | undefined} */
function find(id) {
  return uploads[id] || catalogue[id - 1001];
}

/** @type {(id: string) => Answer} */
function remove(id) {
  return uploads[id] && delete uploads[id] ? { status: 204 } : refuse(404, "videoNotFound");
}

/** @type {(video: Video) => object} */
function youtubeVideo(video) {
  return { id: video.id, snippet: { title: video.title, description: video.description, tags: video.tags, categoryId: "22" } };
}

/** @type {(video: Video) => object} */
function vimeoVideo(video) {
  return { uri: "/videos/" + video.id, name: video.title, description: video.description || null };
}

/** By method and path, with `N` for an id. @type {Record<string, (call: Call, id: string) => Answer>} */
var ROUTES = {
  "GET /youtube/v3/search": function (call) {
    var query = call.query;
    var key = { relevance: "", rating: "likes", viewCount: "views", date: "year" }[query.order || "relevance"];
    var size = Number(query.maxResults || 5);
    var offset = Number((query.pageToken || "at0").slice(2));
    if (!query.part) return refuse(400, "missingRequiredParameter");
    if (key === undefined || !(size >= 0 && size <= 50) || !query.location !== !query.locationRadius) return refuse(400, "invalidFilters");
    if (!(offset >= 0)) return refuse(400, "invalidPageToken");
    var wanted = { text: query.q || "", key: key, after: query.publishedAfter, before: query.publishedBefore, centre: query.location, radius: query.locationRadius };
    var page = search(call, wanted, offset, size);
    var items = page.videos.map(function (video) {
      return { id: { kind: "youtube#video", videoId: video.id } };
    });
    return json(200, { items: items, nextPageToken: page.hasMore ? "at" + (offset + size) : undefined, pageInfo: { totalResults: 1000000 } });
  },
  "POST /upload/youtube/v3/videos": function (call) {
    if (call.query.uploadType !== "resumable") return refuse(400, "missingRequiredParameter");
    // The session's address holds all that the upload needs.
    var session = { size: call.headers["x-upload-content-length"], snippet: JSON.parse(call.data).snippet };
    return json(200, {}, { Location: call.home + call.path + "?upload_id=" + encodeURIComponent(JSON.stringify(session)) });
  },
  "PUT /upload/youtube/v3/videos": function (call) {
    var session = JSON.parse(call.query.upload_id);
    if (call.headers["content-length"] !== session.size) return { status: 308 };
    return json(201, youtubeVideo(create(call, session.snippet.title, session.snippet.description, session.snippet.tags)));
  },
  "GET /youtube/v3/videos": function (call) {
    return json(200, { items: [find(call.query.id)].filter(Boolean).map(youtubeVideo) });
  },
  "PUT /youtube/v3/videos": function (call) {
    var sent = JSON.parse(call.data);
    var video = find(sent.id);
    if (!video) return refuse(404, "videoNotFound");
    if (!sent.snippet.title || !sent.snippet.categoryId) return refuse(400, "invalidVideoMetadata");
    video.title = sent.snippet.title;
    video.description = sent.snippet.description;
    video.tags = sent.snippet.tags;
    return json(200, youtubeVideo(video));
  },
  "DELETE /youtube/v3/videos": function (call) {
    return remove(call.query.id);
  },

  "GET /videos": function (call) {
    var query = call.query;
    var key = { relevant: "", likes: "likes", plays: "views", date: "year" }[query.sort || "relevant"];
    var size = Number(query.per_page || 25);
    var number = Number(query.page || 1);
    if (!query.query || key === undefined || !(size >= 1 && size <= 100)) return json(400, { error: "A parameter is invalid." });
    var page = search(call, { text: query.query, key: key }, (number - 1) * size, size);
    return json(200, { total: page.total, paging: { next: page.hasMore ? "/videos?page=" + (number + 1) : null }, data: page.videos.map(vimeoVideo) });
  },
  "POST /me/videos": function (call) {
    var sent = JSON.parse(call.data);
    if (sent.upload.approach !== "tus" || !(sent.upload.size > 0)) return json(400, { error: "A parameter is invalid." });
    var video = create(call, sent.name, sent.description);
    return json(200, { uri: "/videos/" + video.id, upload: { upload_link: call.home + "/tus/" + video.id } });
  },
  "PATCH /tus/N": function (call) {
    if (call.headers["tus-resumable"] !== "1.0.0") return { status: 412 };
    if (call.headers["upload-offset"] !== "0") return { status: 409 };
    return { status: 204, headers: { "Upload-Offset": call.headers["content-length"] } };
  },
  "GET /videos/N": function (call, id) {
    return find(id) ? json(200, vimeoVideo(find(id))) : refuse(404, "videoNotFound");
  },
  "PATCH /videos/N": function (call, id) {
    var sent = JSON.parse(call.data);
    var video = find(id);
    if (!video) return refuse(404, "videoNotFound");
    if ("name" in sent) video.title = sent.name;
    if ("description" in sent) video.description = sent.description;
    return json(200, vimeoVideo(video));
  },
  "DELETE /videos/N": function (call, id) {
    return remove(id);
  },

  "GET /api/v1/search/videos": function (call) {
    var query = call.query;
    var key = { "-match": "", "-likes": "likes", "-views": "views", "-publishedAt": "year" }[query.sort || "-match"];
    var size = Number(query.count || 15);
    if (key === undefined || size > 100) return json(400, { detail: "A parameter is invalid." });
    var page = search(call, { text: query.search || "", key: key, after: query.startDate, before: query.endDate }, Number(query.start || 0), size);
    var data = page.videos.map(function (video) {
      return { uuid: video.id };
    });
    return json(200, { total: page.total, data: data });
  },
};

onRequest(function (request) {
  var segments = request.path.split("/");
  var path = "/" + segments.slice(2).join("/");
  var home = "http://" + request.headers.host + "/" + segments[1];
  var call = { method: request.method, path: path, query: {}, headers: request.headers, data: request.data, home: home, bugs: {} };
  var unknown = segments[1].split(",").filter(function (bug) {
    call.bugs[bug] = true;
    return !BUGS[bug];
  });
  if (unknown.length) return json(400, { error: "no bug is named " + unknown, bugs: Object.keys(BUGS) });
  request.query.split("&").forEach(function (pair) {
    var parts = pair.replace(/\+/g, " ").split("=").map(decodeURIComponent);
    call.query[parts[0]] = parts[1];
  });

  counts.requests++;
  if (call.bugs.busy && counts.requests === 10) return json(429, { error: "Too many requests." }, { "Retry-After": "1" });
  if (call.bugs.quota && counts.requests > 10) return refuse(403, "quotaExceeded");
  var route = ROUTES[call.method + " " + path.replace(/\/\d+$/, "/N")];
  return route ? route(call, segments[segments.length - 1]) : refuse(404, "notFound");
});

// Lets a test see what was left behind.
onCall(function () {
  return { uploaded: counts.uploaded, left: Object.keys(uploads), first: catalogue[0] };
});
