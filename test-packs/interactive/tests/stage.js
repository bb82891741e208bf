/* exported showPicture */

beforeEach(function () {
  document.body.innerHTML = "";
  document.documentElement.style.cssText = "height: 100%; background: #0f1218; font: 40px Arial, sans-serif; font-size: 2.2vmax";
});

/** Fills the screen with a picture of the instructions, and answers with the path of their page.
 * @param {string} name */
function showPicture(name) {
  var picture = document.body.appendChild(new Image());
  picture.style.cssText = "position: fixed; left: 0; top: 0; width: 100%; height: 100%";
  picture.src = "instructions/" + name + ".svg";
  return "instructions/" + name + ".html";
}
