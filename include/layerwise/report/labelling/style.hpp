#pragma once

#include <string_view>

#include "layerwise/core/build.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::report {

inline constexpr std::string_view labelling_style = R"css(
.labelling{grid-column:1/-1;display:grid;grid-template-columns:minmax(0,1fr) 300px;gap:20px;
align-items:start}
.labelling h2{margin:28px 0 12px}.labelling h2:first-child{margin-top:0}
.labelling small{display:block;font-size:12.5px;color:#5d6777}
.labelling button,.labelling input{font:inherit;color:inherit;box-sizing:border-box;
border:1px solid #c3c9d3;border-radius:7px;background:#fff;padding:6px 10px}
.labelling button{cursor:pointer}.labelling button:hover{border-color:#2b6cd4;background:#eef4fe}
.labelling button:disabled{opacity:.45;pointer-events:none}
.labelling :focus-visible{outline:2px solid #2b6cd4;outline-offset:-1px}
.labelling kbd{font:600 11.5px/1.5 ui-monospace,monospace;padding:0 5px;border-radius:4px;
border:1px solid #d5dae2;background:#f4f5f7;color:#4a5464}

.cards{display:grid;gap:12px;grid-template-columns:minmax(0,1fr)}
.cards:has(img){grid-template-columns:repeat(auto-fill,minmax(200px,1fr))}
.card{display:flex;flex-direction:column;gap:10px;padding:12px 14px;background:#fff;
border:1px solid #e1e4ea;border-radius:10px;scroll-margin:20vh 0;break-inside:avoid}
.card.current{border-color:#2b6cd4;box-shadow:0 0 0 3px #2b6cd433}
.card header{display:flex;gap:8px;align-items:baseline;font-size:13px;color:#5d6777}
.card header b{flex:none;min-width:12px;padding:1px 6px;border-radius:12px;text-align:center;
background:#eceef2;color:#1d2430}
.card.answered header b{background:#15805a;color:#fff}
.card.answered input{border-color:#15805a;background:#eefaf5;font-weight:600}
.card.skipped input{border-style:dashed;background:#f4f5f7}
.card img{aspect-ratio:1;object-fit:contain;border-radius:6px;background:#f4f5f7;cursor:zoom-in}
.card img.smooth{image-rendering:auto}
.card.zoomed{grid-column:1/-1}.card.zoomed img{max-height:65vh;cursor:zoom-out}
.card .document,.card dl{max-height:45vh;overflow:auto;margin:0}
.card .document,.card dd{white-space:pre-wrap;margin:0}
.card .document:empty::before,.card dd:empty::before{content:'empty';color:#98a0ad;font-style:italic}
.card dl{display:grid;gap:8px 16px;grid-template-columns:repeat(auto-fill,minmax(120px,1fr));
font-variant-numeric:tabular-nums}
.card dt{font-size:12px;color:#5d6777}.card .long{grid-column:1/-1}
.card footer{margin-top:auto;display:flex;flex-wrap:wrap;gap:4px 12px;align-items:center}
.card input{width:280px;max-width:100%}
.card .hint{color:#1d2430}.card .hint:empty,.card .hint:not(:empty)+small{display:none}

.labelling aside{position:sticky;top:16px;display:flex;flex-direction:column;gap:12px;
max-height:calc(100vh - 32px);overflow:auto;box-sizing:border-box;padding:14px;background:#fff;
border:1px solid #e1e4ea;border-radius:10px}
.progress span{font-weight:600;font-variant-numeric:tabular-nums}
.progress progress{display:block;width:100%;height:6px;margin-top:6px;appearance:none;border:0;
border-radius:3px;overflow:hidden;background:#eceef2}
.progress ::-webkit-progress-bar{background:#eceef2}
.progress ::-webkit-progress-value{background:#15805a}
.progress ::-moz-progress-bar{background:#15805a}
.classes{display:flex;flex-direction:column;gap:5px;overflow:auto;min-height:40px}
.classes:empty::before{content:'Type a name under a row to add a class.';color:#5d6777}
.classes button{flex:none;display:flex;gap:8px;align-items:baseline;text-align:left;max-width:100%}
.classes button[aria-pressed=true]{border-color:#15805a;background:#eefaf5}
.classes bdi{flex:1}.classes small,.classes kbd{flex:none}
.actions{display:flex;flex-wrap:wrap;gap:6px}.actions button{flex:1;white-space:nowrap}
.actions button[name=download]{flex-basis:100%;border-color:#2b6cd4;background:#2b6cd4;color:#fff;
font-weight:600}
.actions button[name=download]:focus-visible{outline-offset:2px}
.labelling .storage.failed{color:#b3243a;font-weight:600}
.labelling details{font-size:13px}.labelling summary{cursor:pointer;color:#4a5464}
.next code{display:block;margin:8px 0;padding:8px 10px;border-radius:7px;background:#1d2430;
color:#f4f5f7;font-size:12px;white-space:pre-wrap;user-select:all}
.help dl{display:grid;grid-template-columns:auto 1fr;gap:6px 10px}
.help dt{white-space:nowrap}.help dd{margin:0}

@media (max-width:760px){
.labelling{display:block}
.cards:has(img){grid-template-columns:repeat(auto-fill,minmax(140px,1fr))}
.card{scroll-margin:16px 0 45vh}.card .document,.card dl{max-height:32vh}
.card input{font-size:16px}
.labelling aside{top:auto;bottom:0;max-height:45vh;margin-top:12px;gap:8px;padding:10px;
box-shadow:0 -4px 16px #1d243022}
.classes{flex-flow:row wrap}.actions button[name=download]{flex-basis:auto}
.labelling .storage:not(.failed){display:none}}
@media print{.labelling{display:block}.labelling aside{display:none}}
)css";

}  // namespace layerwise::inline LAYERWISE_ABI::detail::report
