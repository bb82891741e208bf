// Keys made by script, for a TV with no debug port. They carry `keyCode`, which is what TV apps read.
/* exported strike */
/* global nativeFocus */

var ENTER = 13;

/** @param {Element} target @param {string} type @param {Record<string, unknown>} fields @returns {boolean} Whether the default may follow. */
function dispatch(target, type, fields) {
  var event = /** @type {any} */ (document.createEvent("Event"));
  event.initEvent(type, true, true);
  for (var name in fields) event[name] = fields[name];
  return target.dispatchEvent(event);
}

/** @param {HTMLInputElement} field @param {string} text */
function insert(field, text) {
  // React listens behind the element's own setter.
  var property = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(field), "value");
  if (field.readOnly || field.value.length === field.maxLength) return;
  if (property && property.set) property.set.call(field, field.value + text);
  else field.value += text;
  dispatch(field, "input", { data: text, inputType: "insertText" });
}

/** A browser does nothing of its own for such a key, so this types and clicks in its place.
 * @param {Stroke} stroke */
function strike(stroke) {
  function target() {
    return /** @type {HTMLInputElement} */ ((document.activeElement && document.activeElement.shadowRoot && nativeFocus()) || document.activeElement || document.body);
  }
  var fields = { key: stroke.name, keyCode: stroke.code, which: stroke.code };
  var character = stroke.text.charCodeAt(0);
  var pressed = target();
  var goesOn = dispatch(pressed, "keydown", fields) && stroke.text !== "" &&
    dispatch(target(), "keypress", { key: stroke.name, keyCode: character, which: character, charCode: character });
  var isButton = /^(a|button|summary)$/.test(pressed.localName) || /^(button|submit|reset)$/.test(pressed.type);
  if (goesOn && stroke.code === ENTER) {
    if (isButton) pressed.click();
    else if (pressed.localName === "input" && pressed.form && dispatch(pressed.form, "submit", {})) pressed.form.submit();
  } else if (goesOn && !isButton && /^(input|textarea)$/.test(target().localName)) {
    insert(target(), stroke.text);
  }
  dispatch(target(), "keyup", fields);
}
