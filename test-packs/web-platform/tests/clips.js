/* exported testEachClip */

// Half a second each of ffmpeg's testsrc picture, 128 by 72, or of its sine tone.
var CLIPS = [
  { codec: "h264", file: "media/h264.mp4", type: 'video/mp4; codecs="avc1.42C00A"' },
  { codec: "vp9", file: "media/vp9.webm", type: 'video/webm; codecs="vp9"' },
  { codec: "aac", file: "media/aac.mp4", type: 'audio/mp4; codecs="mp4a.40.2"' },
  { codec: "opus", file: "media/opus.webm", type: 'audio/webm; codecs="opus"' }
];

/** Registers a test for each clip, which passes once the player that `load` feeds has decoded it.
 * @param {string} verb
 * @param {(type: string) => boolean} isSupported
 * @param {(player: HTMLVideoElement, clip: {file: string, type: string}) => void} load */
function testEachClip(verb, isSupported, load) {
  CLIPS.forEach(function (clip) {
    test(verb + " " + clip.codec, { timeout: 12000 }, function (t, done) {
      if (!isSupported(clip.type)) {
        assert.ok(t.properties.required_codecs.split(" ").indexOf(clip.codec) < 0, "the device does not support " + clip.type);
        t.skip("the device does not support " + clip.type);
      }
      var player = document.body.appendChild(document.createElement("video"));
      var began = Date.now();
      /** @param {Error} [error] */
      function finish(error) {
        player.onerror = null;
        // A TV has few decoders, and frees one only when its source is gone.
        player.removeAttribute("src");
        player.load();
        document.body.removeChild(player);
        done(error);
      }
      player.onerror = function () {
        finish(new Error("the player gave error " + player.error.code));
      };
      player.addEventListener("loadeddata", function () {
        var width = clip.type.indexOf("video") === 0 ? 128 : 0;
        t.measure("first frame", Date.now() - began, "ms");
        finish(player.videoWidth === width ? undefined : new Error("the picture is " + player.videoWidth + " wide"));
      });
      player.muted = true;
      player.preload = "auto";
      load(player, clip);
    });
  });
}
