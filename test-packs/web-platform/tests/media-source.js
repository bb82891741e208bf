/* global testEachClip */

testEachClip("streams", function (type) {
  return "MediaSource" in window && MediaSource.isTypeSupported(type);
}, function (player, clip) {
  var source = new MediaSource();
  source.addEventListener("sourceopen", function () {
    var request = new XMLHttpRequest();
    request.open("GET", clip.file);
    request.responseType = "arraybuffer";
    request.onload = function () {
      var buffer = source.addSourceBuffer(clip.type);
      buffer.addEventListener("updateend", function () {
        if (source.readyState === "open") source.endOfStream();
      });
      buffer.appendBuffer(request.response);
    };
    request.send();
  });
  player.src = URL.createObjectURL(source);
});
