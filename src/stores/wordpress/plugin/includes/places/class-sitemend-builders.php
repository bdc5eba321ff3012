<?php
/**
 * What is known of page builders that keep a page outside its post's content.
 *
 * @package sitemend
 */

/**
 * Tells which builder a post is made with. Those that store shortcodes, such as Divi and WPBakery, need no entry.
 */
final class Sitemend_Builders {
	/** The strings of Elementor's data that a reader sees. Its forms also keep keys and webhooks there. */
	const ELEMENTOR_PATHS = '~/settings/(?!.*(?:api|key|secret|token|password|webhook|email))(?:.*[/_])?(?:url|editor|html|shortcode|text|title|heading|description|content|caption|label|name|job|alt)$~';

	/** The meta key that marks each other builder's post, the builder's name, and the query that opens its editor. */
	private const OTHERS = array(
		'_fl_builder_enabled'    => array( 'Beaver Builder', 'fl_builder' ),
		'panels_data'            => array( 'SiteOrigin Page Builder', null ),
		'ct_builder_shortcodes'  => array( 'Oxygen', 'ct_builder=true' ),
		'ct_builder_json'        => array( 'Oxygen', 'ct_builder=true' ),
		'_bricks_page_content_2' => array( 'Bricks', 'bricks=run' ),
		'_breakdance_data'       => array( 'Breakdance', null ),
		'brizy_enabled'          => array( 'Brizy', null ),
		'tcb_editor_enabled'     => array( 'Thrive Architect', null ),
		'_wpcom_is_markdown'     => array( 'Jetpack Markdown', null ),
	);

	/**
	 * Whether readers get the post from Elementor's data. Its content is then only a plain copy.
	 *
	 * @param int $post The post's number.
	 */
	public static function is_elementor( int $post ): bool {
		return 'builder' === get_post_meta( $post, '_elementor_edit_mode', true );
	}

	/**
	 * Whether Elementor's own role settings let the user edit the post.
	 *
	 * @param int $post The post's number.
	 */
	public static function may_use_elementor( int $post ): bool {
		$check = array( 'Elementor\User', 'is_current_user_can_edit' );
		return current_user_can( 'edit_post', $post ) && ( ! is_callable( $check ) || $check( $post ) );
	}

	/**
	 * Deletes what Elementor has made from a post's data. It makes that again for the next reader.
	 *
	 * @param int $post The post's number.
	 */
	public static function clear_elementor_caches( int $post ): void {
		delete_post_meta( $post, '_elementor_css' );
		delete_post_meta( $post, '_elementor_element_cache' );
		// Any page may have a copy of a template.
		if ( 'elementor_library' === get_post_type( $post ) ) {
			delete_post_meta_by_key( '_elementor_element_cache' );
		}
	}

	/**
	 * Returns the name and the editor of the post's builder, if it has one whose data sitemend does not know.
	 *
	 * @param int $post The post's number.
	 * @return string[]|null
	 */
	public static function unknown_builder( int $post ): ?array {
		foreach ( self::OTHERS as $key => list( $name, $query ) ) {
			// This gives the stored strings, where asking for the key would make objects of them.
			$value = get_post_meta( $post )[ $key ][0] ?? '';
			if ( ! in_array( $value, array( '', '0', 'off', 'false', '[]', 'a:0:{}' ), true ) ) {
				$link = (string) get_permalink( $post );
				return array( $name, $query ? $link . ( false === strpos( $link, '?' ) ? '?' : '&' ) . $query : null );
			}
		}
		return null;
	}
}
