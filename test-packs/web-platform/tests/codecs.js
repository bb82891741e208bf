/* global testEachClip */

testEachClip("decodes", function (type) {
  return document.createElement("video").canPlayType(type) !== "";
}, function (player, clip) {
  player.src = clip.file;
});
