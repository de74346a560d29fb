// Written by shaders/tools/coefficients.py.

const LN2_HIGH_f32: f32 = 0.69317627;
const LN2_LOW_f32: f32 = -2.9088971e-05;
const LOG10_2_HIGH_f32: f32 = 0.30103302;
const LOG10_2_LOW_f32: f32 = -3.0243555e-06;
const LOG2_E_HIGH_f32: f32 = 1.4428711;
const LOG2_E_LOW_f32: f32 = -0.00017605285;
const LOG10_E_HIGH_f32: f32 = 0.43432617;
const LOG10_E_LOW_f32: f32 = -3.168997e-05;
const QUARTER_PI_HIGH_f32: f32 = 0.78539824;
const QUARTER_PI_LOW_f32: f32 = -8.146034e-08;
const TWO_THIRDS_HIGH_f32: f32 = 0.6666667;
const TWO_THIRDS_LOW_f32: f32 = -1.9868216e-08;
const HALF_PI_LOW_f32: f32 = -4.371139e-08;
const HALF_PI_FIRST_f32: f32 = 1.5708008;
const HALF_PI_SECOND_f32: f32 = -4.4535846e-06;
const HALF_PI_THIRD_f32: f32 = -8.705516e-10;
const NEAR_MULTIPLE_f32: f32 = 4.7683716e-07;

// e^x = 1 + x + x² P(x)
fn exp_series_f32(x: f32) -> f32 {
    var sum: f32 = 0.00019892237;
    sum = sum * x + 0.0013934537;
    sum = sum * x + 0.00833331;
    sum = sum * x + 0.041666456;
    sum = sum * x + 0.16666667;
    sum = sum * x + 0.5;
    return sum;
}

// 2 atanh s = 2s + 2s³/3 + s⁵ P(s²)
fn log_series_f32(x: f32) -> f32 {
    var sum: f32 = 0.23048317;
    sum = sum * x + 0.28562236;
    sum = sum * x + 0.40000015;
    return sum;
}

// sin x = x + x³ P(x²)
fn sin_series_f32(x: f32) -> f32 {
    var sum: f32 = 2.7248648e-06;
    sum = sum * x - 0.00019840077;
    sum = sum * x + 0.008333332;
    sum = sum * x - 0.16666667;
    return sum;
}

// cos x = 1 - x²/2 + x⁴ P(x²)
fn cos_series_f32(x: f32) -> f32 {
    var sum: f32 = 2.4546887e-05;
    sum = sum * x - 0.0013888298;
    sum = sum * x + 0.041666664;
    return sum;
}

// atan x = x + x³ P(x²)
fn atan_series_f32(x: f32) -> f32 {
    var sum: f32 = 0.04225452;
    sum = sum * x - 0.08235373;
    sum = sum * x + 0.110068545;
    sum = sum * x - 0.14279799;
    sum = sum * x + 0.19999875;
    sum = sum * x - 0.33333334;
    return sum;
}

// asin x = x + x³ P(x²)
fn asin_series_f32(x: f32) -> f32 {
    var sum: f32 = 0.033693317;
    sum = sum * x + 0.017147858;
    sum = sum * x + 0.031100929;
    sum = sum * x + 0.04459938;
    sum = sum * x + 0.07500095;
    sum = sum * x + 0.16666666;
    return sum;
}

// sinh x = x + x³ P(x²)
fn sinh_series_f32(x: f32) -> f32 {
    var sum: f32 = 2.8062855e-06;
    sum = sum * x + 0.000198381;
    sum = sum * x + 0.008333339;
    sum = sum * x + 0.16666667;
    return sum;
}

// tanh x = x + x³ P(x²)
fn tanh_series_f32(x: f32) -> f32 {
    var sum: f32 = -0.006096498;
    sum = sum * x + 0.02099703;
    sum = sum * x - 0.053850878;
    sum = sum * x + 0.1333277;
    sum = sum * x - 0.33333328;
    return sum;
}

// erf x = x + x P(x²)
fn erf_series_f32(x: f32) -> f32 {
    var sum: f32 = 7.875546e-05;
    sum = sum * x - 0.00080167735;
    sum = sum * x + 0.005189078;
    sum = sum * x - 0.026854208;
    sum = sum * x + 0.11283594;
    sum = sum * x - 0.37612626;
    sum = sum * x + 0.12837917;
    return sum;
}

// erfc x = e^(-x²) t P(2t - 1), t = 2 / (2 + x)
fn erfc_tail_f32(x: f32) -> f32 {
    var sum: f32 = -0.00010772913;
    sum = sum * x - 0.00029392698;
    sum = sum * x + 0.00048930245;
    sum = sum * x + 0.0015428988;
    sum = sum * x - 0.003259592;
    sum = sum * x - 0.010756528;
    sum = sum * x + 0.018223308;
    sum = sum * x + 0.13973619;
    sum = sum * x + 0.34358028;
    sum = sum * x + 0.51079136;
    return sum;
}

// ∛x ≈ P(x)
fn cube_root_guess_f32(x: f32) -> f32 {
    var sum: f32 = -0.05835575;
    sum = sum * x + 0.433544;
    sum = sum * x + 0.62569827;
    return sum;
}

// The bits of 2 / π after 64 zeros. An array would be copied by every invocation.
fn two_over_pi_word_f32(i: u32) -> u32 {
    var row = vec4u(0x00000000u, 0x00000000u, 0xa2f9836eu, 0x4e441529u);
    row = select(row, vec4u(0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u), i >= 4u);
    row = select(row, vec4u(0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u), i >= 8u);
    return row[i & 3u];
}

const LN2_HIGH_f64: f64 = 0.6931471805601177;
const LN2_LOW_f64: f64 = -1.7239444525614835e-13;
const LOG10_2_HIGH_f64: f64 = 0.30102999566395283;
const LOG10_2_LOW_f64: f64 = 2.8363394551044964e-14;
const LOG2_E_HIGH_f64: f64 = 1.4426950514316559;
const LOG2_E_LOW_f64: f64 = -1.0542692476429138e-08;
const LOG10_E_HIGH_f64: f64 = 0.4342944845557213;
const LOG10_E_LOW_f64: f64 = -2.6524694553078553e-09;
const QUARTER_PI_HIGH_f64: f64 = 0.7853981633974483;
const QUARTER_PI_LOW_f64: f64 = 3.061616997868383e-17;
const TWO_THIRDS_HIGH_f64: f64 = 0.6666666666666666;
const TWO_THIRDS_LOW_f64: f64 = 3.700743415417188e-17;
const HALF_PI_LOW_f64: f64 = 6.123233995736766e-17;
const HALF_PI_FIRST_f64: f64 = 1.5707963276654482;
const HALF_PI_SECOND_f64: f64 = -8.705515692000731e-10;
const HALF_PI_THIRD_f64: f64 = -3.50343439808993e-19;
const NEAR_MULTIPLE_f64: f64 = 1.3877787807814457e-17;

// e^x = 1 + x + x² P(x)
fn exp_series_f64(x: f64) -> f64 {
    var sum: f64 = 2.0915747194870066e-09;
    sum = sum * x + 2.5106268104754983e-08;
    sum = sum * x + 2.7557270968311445e-07;
    sum = sum * x + 2.7557252849759213e-06;
    sum = sum * x + 2.4801587327811147e-05;
    sum = sum * x + 0.00019841269876851297;
    sum = sum * x + 0.0013888888888883017;
    sum = sum * x + 0.008333333333325548;
    sum = sum * x + 0.04166666666666667;
    sum = sum * x + 0.1666666666666667;
    sum = sum * x + 0.5;
    return sum;
}

// 2 atanh s = 2s + 2s³/3 + s⁵ P(s²)
fn log_series_f64(x: f64) -> f64 {
    var sum: f64 = 0.12913731224484556;
    sum = sum * x + 0.13285948247156754;
    sum = sum * x + 0.1538557507291642;
    sum = sum * x + 0.18181808243749642;
    sum = sum * x + 0.22222222271125588;
    sum = sum * x + 0.28571428571338453;
    sum = sum * x + 0.40000000000000024;
    return sum;
}

// sin x = x + x³ P(x²)
fn sin_series_f64(x: f64) -> f64 {
    var sum: f64 = -7.586445121445723e-13;
    sum = sum * x + 1.6058527335159264e-10;
    sum = sum * x - 2.5052106205364308e-08;
    sum = sum * x + 2.7557319219261037e-06;
    sum = sum * x - 0.00019841269841264965;
    sum = sum * x + 0.008333333333333331;
    sum = sum * x - 0.16666666666666666;
    return sum;
}

// cos x = 1 - x²/2 + x⁴ P(x²)
fn cos_series_f64(x: f64) -> f64 {
    var sum: f64 = -1.1382265191812929e-11;
    sum = sum * x + 2.087614116056995e-09;
    sum = sum * x - 2.75573172471708e-07;
    sum = sum * x + 2.4801587298718242e-05;
    sum = sum * x - 0.0013888888888887365;
    sum = sum * x + 0.041666666666666664;
    return sum;
}

// atan x = x + x³ P(x²)
fn atan_series_f64(x: f64) -> f64 {
    var sum: f64 = -0.009214609657484286;
    sum = sum * x + 0.025004799941753298;
    sum = sum * x - 0.03806546461984985;
    sum = sum * x + 0.04627986182167095;
    sum = sum * x - 0.052400906730142124;
    sum = sum * x + 0.05879577099850955;
    sum = sum * x - 0.06666435544054339;
    sum = sum * x + 0.07692294703783215;
    sum = sum * x - 0.09090908619958599;
    sum = sum * x + 0.11111111100908481;
    sum = sum * x - 0.14285714285599077;
    sum = sum * x + 0.19999999999999488;
    sum = sum * x - 0.3333333333333333;
    return sum;
}

// asin x = x + x³ P(x²)
fn asin_series_f64(x: f64) -> f64 {
    var sum: f64 = 0.028762997617254003;
    sum = sum * x - 0.014859264309819778;
    sum = sum * x + 0.017405496291324245;
    sum = sum * x + 0.005455850831324314;
    sum = sum * x + 0.010323189996124416;
    sum = sum * x + 0.011479121292946488;
    sum = sum * x + 0.013971218548752051;
    sum = sum * x + 0.0173523923576202;
    sum = sum * x + 0.022372172957091412;
    sum = sum * x + 0.030381944138170334;
    sum = sum * x + 0.04464285714635991;
    sum = sum * x + 0.0749999999999843;
    sum = sum * x + 0.16666666666666669;
    return sum;
}

// sinh x = x + x³ P(x²)
fn sinh_series_f64(x: f64) -> f64 {
    var sum: f64 = 7.746188556142327e-13;
    sum = sum * x + 1.605767934982023e-10;
    sum = sum * x + 2.5052117698709824e-08;
    sum = sum * x + 2.755731919136874e-06;
    sum = sum * x + 0.00019841269841324225;
    sum = sum * x + 0.008333333333333299;
    sum = sum * x + 0.16666666666666666;
    return sum;
}

// tanh x = x + x³ P(x²)
fn tanh_series_f64(x: f64) -> f64 {
    var sum: f64 = 6.484612156316394e-06;
    sum = sum * x - 3.119996874178646e-05;
    sum = sum * x + 9.257015852602979e-05;
    sum = sum * x - 0.00023759014908800234;
    sum = sum * x + 0.0005896605030472117;
    sum = sum * x - 0.0014557753814086393;
    sum = sum * x + 0.0035921217472709827;
    sum = sum * x - 0.008863235102935029;
    sum = sum * x + 0.021869488518994312;
    sum = sum * x - 0.053968253967896666;
    sum = sum * x + 0.13333333333333042;
    sum = sum * x - 0.3333333333333333;
    return sum;
}

// erf x = x + x P(x²)
fn erf_series_f64(x: f64) -> f64 {
    var sum: f64 = 5.956905633653031e-11;
    sum = sum * x - 1.1372693191126323e-09;
    sum = sum * x + 1.4659736155673959e-08;
    sum = sum * x - 1.6350307065234626e-07;
    sum = sum * x + 1.6460999970345427e-06;
    sum = sum * x - 1.4925595235970651e-05;
    sum = sum * x + 0.00012055331110409494;
    sum = sum * x - 0.0008548326980801447;
    sum = sum * x + 0.0052239776248174784;
    sum = sum * x - 0.02686617064507674;
    sum = sum * x + 0.11283791670954878;
    sum = sum * x - 0.3761263890318375;
    sum = sum * x + 0.1283791670955126;
    return sum;
}

// erfc x = e^(-x²) t P(2t - 1), t = 2 / (2 + x)
fn erfc_tail_f64(x: f64) -> f64 {
    var sum: f64 = 1.5764149108969805e-08;
    sum = sum * x + 1.4051835487259243e-07;
    sum = sum * x + 9.733643973170173e-08;
    sum = sum * x - 4.966990829155693e-07;
    sum = sum * x - 7.0236029223438214e-09;
    sum = sum * x + 1.1506799647012749e-06;
    sum = sum * x - 1.7880934479801244e-06;
    sum = sum * x - 6.234187567197806e-07;
    sum = sum * x + 8.040550449662934e-06;
    sum = sum * x - 1.0833012398020725e-05;
    sum = sum * x - 1.7068657009321483e-05;
    sum = sum * x + 7.223300430569679e-05;
    sum = sum * x - 1.7186674993418907e-05;
    sum = sum * x - 0.0003315365199764469;
    sum = sum * x + 0.00041864812158110205;
    sum = sum * x + 0.0015453060159353158;
    sum = sum * x - 0.003239592538417729;
    sum = sum * x - 0.010755330944312835;
    sum = sum * x + 0.01822111575354232;
    sum = sum * x + 0.13973604627802177;
    sum = sum * x + 0.34358034220690464;
    sum = sum * x + 0.5107913526210115;
    return sum;
}

// ∛x ≈ P(x)
fn cube_root_guess_f64(x: f64) -> f64 {
    var sum: f64 = -0.058355750217934474;
    sum = sum * x + 0.433544003524403;
    sum = sum * x + 0.6256982656943593;
    return sum;
}

// The bits of 2 / π after 64 zeros. An array would be copied by every invocation.
fn two_over_pi_word_f64(i: u32) -> u32 {
    var row = vec4u(0x00000000u, 0x00000000u, 0xa2f9836eu, 0x4e441529u);
    row = select(row, vec4u(0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u), i >= 4u);
    row = select(row, vec4u(0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u), i >= 8u);
    row = select(row, vec4u(0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu), i >= 12u);
    row = select(row, vec4u(0xe88235f5u, 0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u), i >= 16u);
    row = select(row, vec4u(0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu), i >= 20u);
    row = select(row, vec4u(0x1ff897ffu, 0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu), i >= 24u);
    row = select(row, vec4u(0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du), i >= 28u);
    row = select(row, vec4u(0x7527bac7u, 0xebe5f17bu, 0x3d0739f7u, 0x8a5292eau), i >= 32u);
    row = select(row, vec4u(0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u, 0xfc7b6babu), i >= 36u);
    return row[i & 3u];
}
