// The films, and the rows of tiles that show them.
/* exported SHELVES, fillScreen, findFilms */

/** @typedef {{name: string, films: string[]}} Shelf */

/** @type {Record<string, Shelf[]>} */
var SHELVES = {
  home: [
    { name: "Featured", films: ["Salt Road", "Night Ferry", "Paper Moons", "The Long Thaw", "Ember"] },
    { name: "News", films: ["Morning News", "World News", "Weather"] },
    { name: "Nature", films: ["Tide Pools", "High Desert", "Old Forest", "Ice"] }
  ],
  library: [{ name: "Saved", films: ["Ember", "Ice"] }]
};

/** @param {string} query @returns {Shelf[]} */
function findFilms(query) {
  var found = SHELVES.home.reduce(function (all, shelf) {
    return all.concat(shelf.films);
  }, /** @type {string[]} */ ([])).filter(function (film) {
    return film.toLowerCase().indexOf(query.toLowerCase()) >= 0;
  });
  return [{ name: (found.length ? "Results for " : "Nothing matches ") + query, films: found.slice(0, 5) }];
}

/** @param {HTMLElement} screen @param {Shelf[]} shelves */
function fillScreen(screen, shelves) {
  screen.textContent = "";
  shelves.forEach(function (shelf) {
    screen.appendChild(document.createElement("h2")).textContent = shelf.name;
    var row = screen.appendChild(document.createElement("div"));
    row.className = shelf.films.length ? "row" : "";
    shelf.films.forEach(function (film) {
      var tile = row.appendChild(document.createElement("div"));
      var hue = (film.charCodeAt(0) * 47 + film.length * 61) % 360;
      tile.id = screen.getAttribute("data-screen") + "-" + film.toLowerCase().replace(/ /g, "-");
      tile.className = "item tile";
      tile.textContent = film;
      tile.style.background = "linear-gradient(160deg, hsl(" + hue + ", 60%, 52%), hsl(" + (hue + 50) + ", 60%, 18%))";
    });
  });
}
