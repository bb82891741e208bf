/* global showPicture */

test("stereo tones", function (t) {
  var answered = t.ask(showPicture("speakers"));
  var player = document.body.appendChild(new Audio("tones.m4a"));
  function play() {
    var playing = player.play();
    // Many browsers play sound only after a key press or a tap.
    if (playing) playing.then(null, t.log);
  }
  player.loop = true;
  document.onkeydown = document.onclick = play;
  play();
  return answered;
});
