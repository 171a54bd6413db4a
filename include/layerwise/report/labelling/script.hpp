#pragma once

#include <string_view>

#include "layerwise/core/build.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::report {

/// The behaviour of `LabellingForm`. It writes text only through `textContent` and `value`.
inline constexpr std::string_view labelling_script = R"js(
(() => {
'use strict';
const section = document.currentScript.parentElement;
const find = selector => section.querySelector(selector);
const findButton = name => find(`button[name=${name}]`);
const createElement = (tag, textContent) => Object.assign(document.createElement(tag), {textContent});
const cards = [...section.querySelectorAll('.card')];
const inputs = cards.map(card => card.querySelector('input'));
const knownClasses = [...section.querySelectorAll('option')].map(option => option.value);
const hint = Object.assign(document.createElement('small'), {className: 'hint'});
// The path separates two tasks on the same data, whose first rounds ask for the same rows.
const storageKey = `layerwise:${section.dataset.round}:${location.pathname}`;

// `answers` maps a card's index to a class name, or to '' if the row was skipped.
let state = {answers: {}, newClasses: []};
let currentIndex = 0;
let isEditing = false;  // the current input holds text that is not yet an answer
let isStored = true;
const undoStack = [];

const getLabel = index => state.answers[index] || cards[index].dataset.label;
const listClasses = () => [...new Set([...knownClasses, ...state.newClasses])];
// Digits are typed as usual once a class name starts with one.
const hasShortcuts = () => !listClasses().some(name => /^[-+.]?\d/.test(name));

// As in the reader of labels files, letter case always separates single letters.
function getClassKey(name) {
  const key = name.trim().normalize('NFC');
  return key.length > 1 && section.dataset.case === 'ignored' ? key.toLowerCase() : key;
}
const findClass = typed => listClasses().find(name => name === typed.trim()) ??
  listClasses().find(name => getClassKey(name) === getClassKey(typed));

// The reader of labels files takes these for empty cells, so they skip the row.
const isMissingValue = typed =>
  /^(\?|-?nan|NaN|NAN|<NA>|NaT|#N\/A|#[A-Z/0]+[!?])$/.test(typed.trim());
const parseAnswer = typed => findClass(typed) ?? (isMissingValue(typed) ? '' : typed.trim());

function findCompletions() {
  const typed = isEditing ? inputs[currentIndex].value.trim().toLowerCase() : '';
  const matches = listClasses().filter(name => name.toLowerCase().includes(typed));
  return [...new Set([...matches.filter(name => name.toLowerCase().startsWith(typed)), ...matches])];
}

function loadState() {
  try {
    state = JSON.parse(localStorage.getItem(storageKey)) ?? state;
  } catch {
    isStored = false;
  }
}

function storeState() {
  try {
    localStorage.setItem(storageKey, JSON.stringify(state));
    isStored = true;
  } catch {
    isStored = false;
  }
}

function updateState(update) {
  undoStack.push({state: structuredClone(state), index: currentIndex});
  if (undoStack.length > 200) undoStack.shift();
  update();
  // An unused new class is dropped only from the end, so that no other class changes its key.
  const usedClasses = new Set(Object.values(state.answers));
  while (state.newClasses.length > 0 && !usedClasses.has(state.newClasses.at(-1))) {
    state.newClasses.pop();
  }
  isEditing = false;
  storeState();
  render();
}

// `name` is a class, '' to skip the current row, or undefined to clear its answer.
const setAnswer = name => updateState(() => {
  if (name === undefined) delete state.answers[currentIndex];
  else state.answers[currentIndex] = name;
  if (name && !listClasses().includes(name)) state.newClasses.push(name);
});

function commitInput() {
  if (!isEditing) return;
  const typed = inputs[currentIndex].value.trim();
  setAnswer(typed ? parseAnswer(typed) : undefined);
}

function selectCard(index, scrolls = true) {
  if (index !== currentIndex) commitInput();
  currentIndex = index;
  render();
  // On a touch screen, focus would open the keyboard over the class buttons.
  if (!matchMedia('(pointer:coarse)').matches) inputs[index].focus({preventScroll: true});
  if (!isEditing && document.activeElement === inputs[index]) inputs[index].select();
  if (scrolls) cards[index].scrollIntoView({block: 'nearest'});
}

function selectUnansweredCard() {
  const offset = cards.findIndex((_, i) => !((currentIndex + i) % cards.length in state.answers));
  if (offset >= 0) selectCard((currentIndex + offset) % cards.length);
  else findButton('download').focus({preventScroll: true});
}

function submitAnswer(name) {
  setAnswer(name);
  selectUnansweredCard();
}

function undo() {
  if (undoStack.length === 0) return;
  const previous = undoStack.pop();
  state = previous.state;
  isEditing = false;
  storeState();
  selectCard(previous.index);
}

// The same escaping as `text_cell`.
function formatCell(value) {
  const isNumber = /^[-+](\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(value);
  const isFormula = /^'*[=+\-@\t\r]/.test(value) && !isNumber;
  const cell = (isFormula ? "'" : '') + value.replaceAll('"', '""');
  return /^#|[,;\t\r\n"]/.test(value) ? `"${cell}"` : cell;
}

// The name depends on the content, so that the command never names an outdated download.
function buildLabelsFile() {
  const toByteString = value =>
    Array.from(new TextEncoder().encode(value), byte => String.fromCharCode(byte)).join('');
  const hasChecksums = 'checksum' in cards[0].dataset;
  const lines = cards.map(({dataset}, index) => [
    formatCell(atob(dataset.id)), dataset.ask, toByteString(formatCell(getLabel(index))),
    ...(hasChecksums ? [toByteString(dataset.checksum)] : [])].join(','));
  const header = '\xEF\xBB\xBFid,ask,label' + (hasChecksums ? ',checksum' : '');
  const bytes = Uint8Array.from([header, ...lines, ''].join('\n'), byte => byte.charCodeAt(0));
  const fnvHash = bytes.reduce((hash, byte) => Math.imul(hash ^ byte, 16777619), 2166136261) >>> 0;
  return {name: `labels-${fnvHash.toString(16).padStart(8, '0')}.csv`, bytes};
}

function download() {
  commitInput();
  const {name, bytes} = buildLabelsFile();
  const href = URL.createObjectURL(new Blob([bytes], {type: 'text/csv'}));
  Object.assign(document.createElement('a'), {href, download: name}).click();
  find('.next').open = true;
  renderCommand();
}

function renderCommand() {
  if (!find('.next').open) return;
  const code = find('.next code');
  const path = `~/Downloads/${buildLabelsFile().name}`;
  code.textContent = `${code.dataset.command} --labels ${path}`.trim();
}

function renderClasses() {
  const counts = new Map();
  for (const name of Object.values(state.answers)) counts.set(name, (counts.get(name) ?? 0) + 1);
  const shortcuts = hasShortcuts() && !isEditing ? listClasses().slice(0, 9) : [];
  const completions = findCompletions();
  find('.classes').replaceChildren(...completions.map(name => {
    const button = Object.assign(document.createElement('button'), {name: 'class', value: name});
    button.ariaPressed = name === getLabel(currentIndex);
    if (shortcuts.includes(name)) button.append(createElement('kbd', shortcuts.indexOf(name) + 1));
    button.append(createElement('bdi', name), createElement('small', counts.get(name) ?? ''));
    return button;
  }));
  const typed = isEditing ? inputs[currentIndex].value.trim() : '';
  const completion = completions.length > 0 ? `Tab: ${completions[0]} \xB7 ` : '';
  const isNewClass = parseAnswer(typed) && !findClass(typed);
  hint.textContent = isNewClass ? `${completion}Enter: add a new class` : '';
  inputs[currentIndex].after(hint);
}

function render() {
  cards.forEach((card, index) => {
    const [input, isSkipped] = [inputs[index], state.answers[index] === ''];
    card.classList.toggle('current', index === currentIndex);
    card.classList.toggle('answered', Boolean(state.answers[index]));
    card.classList.toggle('skipped', isSkipped);
    const placeholder = isSkipped ? 'Skipped' : 'Type or pick a class';
    if (input.placeholder !== placeholder) input.placeholder = placeholder;
    const isBeingEdited = isEditing && index === currentIndex;
    if (!isBeingEdited && input.value !== getLabel(index)) input.value = getLabel(index);
  });
  const answers = Object.values(state.answers);
  const skippedCount = answers.filter(name => name === '').length;
  find('.progress span').textContent = `${answers.length - skippedCount} of ${cards.length} labelled` +
    (skippedCount > 0 ? `, ${skippedCount} skipped` : '');
  Object.assign(find('progress'), {max: cards.length, value: answers.length});
  findButton('undo').disabled = undoStack.length === 0;
  find('.storage').classList.toggle('failed', !isStored);
  find('.storage').textContent = isStored ? 'This browser keeps your answers through a reload.' :
    'This browser cannot store your answers. Download them before you close the page.';
  renderClasses();
  renderCommand();
}

// Returns the action for a key, or a falsy value if the browser is to handle the key.
function findKeyAction({key, ctrlKey, metaKey, altKey, shiftKey, target}) {
  if (ctrlKey || metaKey) return key === 'z' && !isEditing && undo;
  if (altKey) return null;
  if (key === 'ArrowDown') return () => selectCard(Math.min(currentIndex + 1, cards.length - 1));
  if (key === 'ArrowUp') return () => selectCard(Math.max(currentIndex - 1, 0));
  if (target !== inputs[currentIndex]) return null;
  const typed = isEditing ? target.value : '';
  const isAllSelected = target.selectionEnd - target.selectionStart === target.value.length;
  const shortcutClass = /^[1-9]$/.test(key) && isAllSelected && hasShortcuts() &&
    listClasses()[key - 1];
  if (shortcutClass) return () => submitAnswer(shortcutClass);
  if (key === 'Escape') return () => { isEditing = false; selectCard(currentIndex); };
  if (key === 'Enter') {
    const name = isEditing ? parseAnswer(typed) : getLabel(currentIndex);
    return () => submitAnswer(name);
  }
  const completion = key === 'Tab' && !shiftKey && typed.trim() && !findClass(typed) &&
    findCompletions()[0];
  return completion && (() => { setAnswer(completion); selectCard(currentIndex); });
}

const buttonActions = {
  class: button => submitAnswer(button.value),
  skip: () => submitAnswer(''),
  clear: () => { setAnswer(undefined); selectCard(currentIndex); },
  reset: () => { updateState(() => state.answers = {}); selectCard(0); },
  copy: () => navigator.clipboard.writeText(find('.next code').textContent),
  undo,
  download,
};

section.addEventListener('keydown', event => {
  const action = !event.isComposing && findKeyAction(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not label the following rows.
  if (!event.repeat || event.key.startsWith('Arrow')) action();
});
section.addEventListener('click', ({target}) => {
  const [button, card] = [target.closest('button'), target.closest('.card')];
  if (button) buttonActions[button.name](button);
  if (target.matches('img') && card === cards[currentIndex]) card.classList.toggle('zoomed');
  const isSelectingText = target.closest('.document,dl') && !getSelection().isCollapsed;
  if (card && !target.matches('input') && !isSelectingText) selectCard(cards.indexOf(card), false);
});
// The input keeps the focus, so that text typed to filter the classes does not become an answer.
find('aside').addEventListener('mousedown', event => {
  if (event.target.closest('.classes,button')) event.preventDefault();
});
inputs.forEach((input, index) => {
  input.addEventListener('focus', () => index === currentIndex || selectCard(index, false));
  input.addEventListener('input', () => { currentIndex = index; isEditing = true; renderClasses(); });
  input.addEventListener('blur', () => document.hasFocus() && commitInput());
});
find('.next').addEventListener('toggle', renderCommand);
addEventListener('beforeunload', event => {
  commitInput();
  if (!isStored && Object.keys(state.answers).length > 0) event.preventDefault();
});
addEventListener('storage', ({key}) => {
  if (key !== storageKey) return;
  undoStack.length = 0;  // its snapshots lack the other tab's answers
  loadState();
  render();
});
addEventListener('load', () => {
  for (const image of section.querySelectorAll('img')) {
    image.classList.toggle('smooth', Math.max(image.naturalWidth, image.naturalHeight) > 128);
  }
});

loadState();
render();
selectUnansweredCard();
})();
)js";

}  // namespace layerwise::inline LAYERWISE_ABI::detail::report
